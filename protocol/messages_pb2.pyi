from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class RowSet(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TRAINING: _ClassVar[RowSet]
    VALIDATION: _ClassVar[RowSet]
    TEST: _ClassVar[RowSet]
TRAINING: RowSet
VALIDATION: RowSet
TEST: RowSet

class Request(_message.Message):
    __slots__ = ("operation", "chunk", "fetch", "greet", "introduce", "agree", "locate", "open", "keep", "settle_label", "describe_label", "relevance", "redundancy", "survey", "encode", "upload", "multiply", "solve", "score", "weigh", "close", "storage", "leaks", "store", "recall", "predict", "screen", "compare", "omit", "count_agreements", "tabulate")
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    FETCH_FIELD_NUMBER: _ClassVar[int]
    GREET_FIELD_NUMBER: _ClassVar[int]
    INTRODUCE_FIELD_NUMBER: _ClassVar[int]
    AGREE_FIELD_NUMBER: _ClassVar[int]
    LOCATE_FIELD_NUMBER: _ClassVar[int]
    OPEN_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    SETTLE_LABEL_FIELD_NUMBER: _ClassVar[int]
    DESCRIBE_LABEL_FIELD_NUMBER: _ClassVar[int]
    RELEVANCE_FIELD_NUMBER: _ClassVar[int]
    REDUNDANCY_FIELD_NUMBER: _ClassVar[int]
    SURVEY_FIELD_NUMBER: _ClassVar[int]
    ENCODE_FIELD_NUMBER: _ClassVar[int]
    UPLOAD_FIELD_NUMBER: _ClassVar[int]
    MULTIPLY_FIELD_NUMBER: _ClassVar[int]
    SOLVE_FIELD_NUMBER: _ClassVar[int]
    SCORE_FIELD_NUMBER: _ClassVar[int]
    WEIGH_FIELD_NUMBER: _ClassVar[int]
    CLOSE_FIELD_NUMBER: _ClassVar[int]
    STORAGE_FIELD_NUMBER: _ClassVar[int]
    LEAKS_FIELD_NUMBER: _ClassVar[int]
    STORE_FIELD_NUMBER: _ClassVar[int]
    RECALL_FIELD_NUMBER: _ClassVar[int]
    PREDICT_FIELD_NUMBER: _ClassVar[int]
    SCREEN_FIELD_NUMBER: _ClassVar[int]
    COMPARE_FIELD_NUMBER: _ClassVar[int]
    OMIT_FIELD_NUMBER: _ClassVar[int]
    COUNT_AGREEMENTS_FIELD_NUMBER: _ClassVar[int]
    TABULATE_FIELD_NUMBER: _ClassVar[int]
    operation: int
    chunk: Chunk
    fetch: Fetch
    greet: Greet
    introduce: Introduce
    agree: Agree
    locate: Locate
    open: Open
    keep: Keep
    settle_label: SettleLabel
    describe_label: DescribeLabel
    relevance: Relevance
    redundancy: Redundancy
    survey: Survey
    encode: Encode
    upload: Upload
    multiply: Multiply
    solve: Solve
    score: Score
    weigh: Weigh
    close: Close
    storage: Storage
    leaks: Leaks
    store: Store
    recall: Recall
    predict: Predict
    screen: Screen
    compare: Compare
    omit: Omit
    count_agreements: CountAgreements
    tabulate: Tabulate
    def __init__(self, operation: _Optional[int] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ..., fetch: _Optional[_Union[Fetch, _Mapping]] = ..., greet: _Optional[_Union[Greet, _Mapping]] = ..., introduce: _Optional[_Union[Introduce, _Mapping]] = ..., agree: _Optional[_Union[Agree, _Mapping]] = ..., locate: _Optional[_Union[Locate, _Mapping]] = ..., open: _Optional[_Union[Open, _Mapping]] = ..., keep: _Optional[_Union[Keep, _Mapping]] = ..., settle_label: _Optional[_Union[SettleLabel, _Mapping]] = ..., describe_label: _Optional[_Union[DescribeLabel, _Mapping]] = ..., relevance: _Optional[_Union[Relevance, _Mapping]] = ..., redundancy: _Optional[_Union[Redundancy, _Mapping]] = ..., survey: _Optional[_Union[Survey, _Mapping]] = ..., encode: _Optional[_Union[Encode, _Mapping]] = ..., upload: _Optional[_Union[Upload, _Mapping]] = ..., multiply: _Optional[_Union[Multiply, _Mapping]] = ..., solve: _Optional[_Union[Solve, _Mapping]] = ..., score: _Optional[_Union[Score, _Mapping]] = ..., weigh: _Optional[_Union[Weigh, _Mapping]] = ..., close: _Optional[_Union[Close, _Mapping]] = ..., storage: _Optional[_Union[Storage, _Mapping]] = ..., leaks: _Optional[_Union[Leaks, _Mapping]] = ..., store: _Optional[_Union[Store, _Mapping]] = ..., recall: _Optional[_Union[Recall, _Mapping]] = ..., predict: _Optional[_Union[Predict, _Mapping]] = ..., screen: _Optional[_Union[Screen, _Mapping]] = ..., compare: _Optional[_Union[Compare, _Mapping]] = ..., omit: _Optional[_Union[Omit, _Mapping]] = ..., count_agreements: _Optional[_Union[CountAgreements, _Mapping]] = ..., tabulate: _Optional[_Union[Tabulate, _Mapping]] = ...) -> None: ...

class Reply(_message.Message):
    __slots__ = ("operation", "refusal", "chunk", "offer", "secrets", "agreed", "located", "opened", "kept", "label_kind", "label_sums", "relevance", "pairings", "widths", "encoded", "uploaded", "products", "blocks", "scores", "gradients", "closed", "sizes", "leaks", "stored", "recalled", "prediction", "screened", "compared", "omitted", "agreements", "tabulated")
    OPERATION_FIELD_NUMBER: _ClassVar[int]
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    OFFER_FIELD_NUMBER: _ClassVar[int]
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    AGREED_FIELD_NUMBER: _ClassVar[int]
    LOCATED_FIELD_NUMBER: _ClassVar[int]
    OPENED_FIELD_NUMBER: _ClassVar[int]
    KEPT_FIELD_NUMBER: _ClassVar[int]
    LABEL_KIND_FIELD_NUMBER: _ClassVar[int]
    LABEL_SUMS_FIELD_NUMBER: _ClassVar[int]
    RELEVANCE_FIELD_NUMBER: _ClassVar[int]
    PAIRINGS_FIELD_NUMBER: _ClassVar[int]
    WIDTHS_FIELD_NUMBER: _ClassVar[int]
    ENCODED_FIELD_NUMBER: _ClassVar[int]
    UPLOADED_FIELD_NUMBER: _ClassVar[int]
    PRODUCTS_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    SCORES_FIELD_NUMBER: _ClassVar[int]
    GRADIENTS_FIELD_NUMBER: _ClassVar[int]
    CLOSED_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    LEAKS_FIELD_NUMBER: _ClassVar[int]
    STORED_FIELD_NUMBER: _ClassVar[int]
    RECALLED_FIELD_NUMBER: _ClassVar[int]
    PREDICTION_FIELD_NUMBER: _ClassVar[int]
    SCREENED_FIELD_NUMBER: _ClassVar[int]
    COMPARED_FIELD_NUMBER: _ClassVar[int]
    OMITTED_FIELD_NUMBER: _ClassVar[int]
    AGREEMENTS_FIELD_NUMBER: _ClassVar[int]
    TABULATED_FIELD_NUMBER: _ClassVar[int]
    operation: int
    refusal: str
    chunk: Chunk
    offer: Offer
    secrets: Envelopes
    agreed: Done
    located: Located
    opened: Opened
    kept: Kept
    label_kind: LabelKind
    label_sums: LabelSums
    relevance: Relevant
    pairings: Pairings
    widths: Widths
    encoded: Encoded
    uploaded: Vectors
    products: Products
    blocks: Vectors
    scores: Vectors
    gradients: Gradients
    closed: Done
    sizes: Sizes
    leaks: Shares
    stored: Done
    recalled: Recalled
    prediction: Vectors
    screened: Screened
    compared: Vectors
    omitted: Screened
    agreements: Agreements
    tabulated: Tabulated
    def __init__(self, operation: _Optional[int] = ..., refusal: _Optional[str] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ..., offer: _Optional[_Union[Offer, _Mapping]] = ..., secrets: _Optional[_Union[Envelopes, _Mapping]] = ..., agreed: _Optional[_Union[Done, _Mapping]] = ..., located: _Optional[_Union[Located, _Mapping]] = ..., opened: _Optional[_Union[Opened, _Mapping]] = ..., kept: _Optional[_Union[Kept, _Mapping]] = ..., label_kind: _Optional[_Union[LabelKind, _Mapping]] = ..., label_sums: _Optional[_Union[LabelSums, _Mapping]] = ..., relevance: _Optional[_Union[Relevant, _Mapping]] = ..., pairings: _Optional[_Union[Pairings, _Mapping]] = ..., widths: _Optional[_Union[Widths, _Mapping]] = ..., encoded: _Optional[_Union[Encoded, _Mapping]] = ..., uploaded: _Optional[_Union[Vectors, _Mapping]] = ..., products: _Optional[_Union[Products, _Mapping]] = ..., blocks: _Optional[_Union[Vectors, _Mapping]] = ..., scores: _Optional[_Union[Vectors, _Mapping]] = ..., gradients: _Optional[_Union[Gradients, _Mapping]] = ..., closed: _Optional[_Union[Done, _Mapping]] = ..., sizes: _Optional[_Union[Sizes, _Mapping]] = ..., leaks: _Optional[_Union[Shares, _Mapping]] = ..., stored: _Optional[_Union[Done, _Mapping]] = ..., recalled: _Optional[_Union[Recalled, _Mapping]] = ..., prediction: _Optional[_Union[Vectors, _Mapping]] = ..., screened: _Optional[_Union[Screened, _Mapping]] = ..., compared: _Optional[_Union[Vectors, _Mapping]] = ..., omitted: _Optional[_Union[Screened, _Mapping]] = ..., agreements: _Optional[_Union[Agreements, _Mapping]] = ..., tabulated: _Optional[_Union[Tabulated, _Mapping]] = ...) -> None: ...

class Done(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Close(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Vectors(_message.Message):
    __slots__ = ("vectors",)
    VECTORS_FIELD_NUMBER: _ClassVar[int]
    vectors: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, vectors: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("offset", "total", "data")
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    offset: int
    total: int
    data: bytes
    def __init__(self, offset: _Optional[int] = ..., total: _Optional[int] = ..., data: _Optional[bytes] = ...) -> None: ...

class Fetch(_message.Message):
    __slots__ = ("offset",)
    OFFSET_FIELD_NUMBER: _ClassVar[int]
    offset: int
    def __init__(self, offset: _Optional[int] = ...) -> None: ...

class Greet(_message.Message):
    __slots__ = ("nonce", "job", "analyst", "sites")
    NONCE_FIELD_NUMBER: _ClassVar[int]
    JOB_FIELD_NUMBER: _ClassVar[int]
    ANALYST_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    nonce: bytes
    job: str
    analyst: str
    sites: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, nonce: _Optional[bytes] = ..., job: _Optional[str] = ..., analyst: _Optional[str] = ..., sites: _Optional[_Iterable[str]] = ...) -> None: ...

class Offer(_message.Message):
    __slots__ = ("exchange_key", "nonce", "signature")
    EXCHANGE_KEY_FIELD_NUMBER: _ClassVar[int]
    NONCE_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    exchange_key: bytes
    nonce: bytes
    signature: bytes
    def __init__(self, exchange_key: _Optional[bytes] = ..., nonce: _Optional[bytes] = ..., signature: _Optional[bytes] = ...) -> None: ...

class Introduce(_message.Message):
    __slots__ = ("offers",)
    class OffersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Offer
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Offer, _Mapping]] = ...) -> None: ...
    OFFERS_FIELD_NUMBER: _ClassVar[int]
    offers: _containers.MessageMap[str, Offer]
    def __init__(self, offers: _Optional[_Mapping[str, Offer]] = ...) -> None: ...

class Envelopes(_message.Message):
    __slots__ = ("sealed",)
    class SealedEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    SEALED_FIELD_NUMBER: _ClassVar[int]
    sealed: _containers.ScalarMap[str, bytes]
    def __init__(self, sealed: _Optional[_Mapping[str, bytes]] = ...) -> None: ...

class Agree(_message.Message):
    __slots__ = ("secrets",)
    SECRETS_FIELD_NUMBER: _ClassVar[int]
    secrets: Envelopes
    def __init__(self, secrets: _Optional[_Union[Envelopes, _Mapping]] = ...) -> None: ...

class Locate(_message.Message):
    __slots__ = ("greet", "model")
    GREET_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    greet: Greet
    model: str
    def __init__(self, greet: _Optional[_Union[Greet, _Mapping]] = ..., model: _Optional[str] = ...) -> None: ...

class Located(_message.Message):
    __slots__ = ("sites",)
    SITES_FIELD_NUMBER: _ClassVar[int]
    sites: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, sites: _Optional[_Iterable[str]] = ...) -> None: ...

class Open(_message.Message):
    __slots__ = ("label", "id", "split")
    LABEL_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    SPLIT_FIELD_NUMBER: _ClassVar[int]
    label: str
    id: str
    split: str
    def __init__(self, label: _Optional[str] = ..., id: _Optional[str] = ..., split: _Optional[str] = ...) -> None: ...

class Opened(_message.Message):
    __slots__ = ("columns", "unreadable", "holds_label", "rows", "rows_without_id", "rows_without_label", "id_hashes", "edition", "holds_split", "id_form", "min_rows", "min_count", "rows_per_column")
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    UNREADABLE_FIELD_NUMBER: _ClassVar[int]
    HOLDS_LABEL_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    ROWS_WITHOUT_ID_FIELD_NUMBER: _ClassVar[int]
    ROWS_WITHOUT_LABEL_FIELD_NUMBER: _ClassVar[int]
    ID_HASHES_FIELD_NUMBER: _ClassVar[int]
    EDITION_FIELD_NUMBER: _ClassVar[int]
    HOLDS_SPLIT_FIELD_NUMBER: _ClassVar[int]
    ID_FORM_FIELD_NUMBER: _ClassVar[int]
    MIN_ROWS_FIELD_NUMBER: _ClassVar[int]
    MIN_COUNT_FIELD_NUMBER: _ClassVar[int]
    ROWS_PER_COLUMN_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[str]
    unreadable: _containers.RepeatedScalarFieldContainer[str]
    holds_label: bool
    rows: int
    rows_without_id: int
    rows_without_label: int
    id_hashes: bytes
    edition: bytes
    holds_split: bool
    id_form: IdForm
    min_rows: int
    min_count: int
    rows_per_column: int
    def __init__(self, columns: _Optional[_Iterable[str]] = ..., unreadable: _Optional[_Iterable[str]] = ..., holds_label: _Optional[bool] = ..., rows: _Optional[int] = ..., rows_without_id: _Optional[int] = ..., rows_without_label: _Optional[int] = ..., id_hashes: _Optional[bytes] = ..., edition: _Optional[bytes] = ..., holds_split: _Optional[bool] = ..., id_form: _Optional[_Union[IdForm, _Mapping]] = ..., min_rows: _Optional[int] = ..., min_count: _Optional[int] = ..., rows_per_column: _Optional[int] = ...) -> None: ...

class IdForm(_message.Message):
    __slots__ = ("shortest", "longest", "parts", "traits")
    SHORTEST_FIELD_NUMBER: _ClassVar[int]
    LONGEST_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    TRAITS_FIELD_NUMBER: _ClassVar[int]
    shortest: int
    longest: int
    parts: int
    traits: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, shortest: _Optional[int] = ..., longest: _Optional[int] = ..., parts: _Optional[int] = ..., traits: _Optional[_Iterable[str]] = ...) -> None: ...

class Keep(_message.Message):
    __slots__ = ("shared", "holdout", "trial", "cutoff", "row_sets", "role", "places", "rows", "seed")
    class Role(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        PARTNER: _ClassVar[Keep.Role]
        POPULATION: _ClassVar[Keep.Role]
        SPLIT: _ClassVar[Keep.Role]
        REQUEST_APPROVAL: _ClassVar[Keep.Role]
    PARTNER: Keep.Role
    POPULATION: Keep.Role
    SPLIT: Keep.Role
    REQUEST_APPROVAL: Keep.Role
    SHARED_FIELD_NUMBER: _ClassVar[int]
    HOLDOUT_FIELD_NUMBER: _ClassVar[int]
    TRIAL_FIELD_NUMBER: _ClassVar[int]
    CUTOFF_FIELD_NUMBER: _ClassVar[int]
    ROW_SETS_FIELD_NUMBER: _ClassVar[int]
    ROLE_FIELD_NUMBER: _ClassVar[int]
    PLACES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    shared: bytes
    holdout: float
    trial: bool
    cutoff: str
    row_sets: Envelopes
    role: Keep.Role
    places: bytes
    rows: _containers.RepeatedScalarFieldContainer[int]
    seed: Envelopes
    def __init__(self, shared: _Optional[bytes] = ..., holdout: _Optional[float] = ..., trial: _Optional[bool] = ..., cutoff: _Optional[str] = ..., row_sets: _Optional[_Union[Envelopes, _Mapping]] = ..., role: _Optional[_Union[Keep.Role, str]] = ..., places: _Optional[bytes] = ..., rows: _Optional[_Iterable[int]] = ..., seed: _Optional[_Union[Envelopes, _Mapping]] = ...) -> None: ...

class Kept(_message.Message):
    __slots__ = ("rows", "label_digest", "needs_approval", "row_sets", "unplaced", "seed", "places", "grouped_by")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    LABEL_DIGEST_FIELD_NUMBER: _ClassVar[int]
    NEEDS_APPROVAL_FIELD_NUMBER: _ClassVar[int]
    ROW_SETS_FIELD_NUMBER: _ClassVar[int]
    UNPLACED_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    PLACES_FIELD_NUMBER: _ClassVar[int]
    GROUPED_BY_FIELD_NUMBER: _ClassVar[int]
    rows: _containers.RepeatedScalarFieldContainer[int]
    label_digest: bytes
    needs_approval: bool
    row_sets: Envelopes
    unplaced: int
    seed: Envelopes
    places: bytes
    grouped_by: str
    def __init__(self, rows: _Optional[_Iterable[int]] = ..., label_digest: _Optional[bytes] = ..., needs_approval: _Optional[bool] = ..., row_sets: _Optional[_Union[Envelopes, _Mapping]] = ..., unplaced: _Optional[int] = ..., seed: _Optional[_Union[Envelopes, _Mapping]] = ..., places: _Optional[bytes] = ..., grouped_by: _Optional[str] = ...) -> None: ...

class SettleLabel(_message.Message):
    __slots__ = ("classes",)
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    classes: bool
    def __init__(self, classes: _Optional[bool] = ...) -> None: ...

class LabelStatistic(_message.Message):
    __slots__ = ("kind", "name", "mean", "scale")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        CLASS: _ClassVar[LabelStatistic.Kind]
        NUMBER: _ClassVar[LabelStatistic.Kind]
        VARYING: _ClassVar[LabelStatistic.Kind]
    CLASS: LabelStatistic.Kind
    NUMBER: LabelStatistic.Kind
    VARYING: LabelStatistic.Kind
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    SCALE_FIELD_NUMBER: _ClassVar[int]
    kind: LabelStatistic.Kind
    name: str
    mean: float
    scale: float
    def __init__(self, kind: _Optional[_Union[LabelStatistic.Kind, str]] = ..., name: _Optional[str] = ..., mean: _Optional[float] = ..., scale: _Optional[float] = ...) -> None: ...

class LabelKind(_message.Message):
    __slots__ = ("classes", "design_effect", "follows_groups", "statistics")
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    DESIGN_EFFECT_FIELD_NUMBER: _ClassVar[int]
    FOLLOWS_GROUPS_FIELD_NUMBER: _ClassVar[int]
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    classes: bool
    design_effect: float
    follows_groups: bool
    statistics: _containers.RepeatedCompositeFieldContainer[LabelStatistic]
    def __init__(self, classes: _Optional[bool] = ..., design_effect: _Optional[float] = ..., follows_groups: _Optional[bool] = ..., statistics: _Optional[_Iterable[_Union[LabelStatistic, _Mapping]]] = ...) -> None: ...

class DescribeLabel(_message.Message):
    __slots__ = ("statistics", "holders")
    STATISTICS_FIELD_NUMBER: _ClassVar[int]
    HOLDERS_FIELD_NUMBER: _ClassVar[int]
    statistics: int
    holders: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, statistics: _Optional[int] = ..., holders: _Optional[_Iterable[int]] = ...) -> None: ...

class LabelSums(_message.Message):
    __slots__ = ("sums", "comparisons")
    SUMS_FIELD_NUMBER: _ClassVar[int]
    COMPARISONS_FIELD_NUMBER: _ClassVar[int]
    sums: bytes
    comparisons: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, sums: _Optional[bytes] = ..., comparisons: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Relevance(_message.Message):
    __slots__ = ("bins", "corrected", "columns", "by_class", "sort_by_class")
    BINS_FIELD_NUMBER: _ClassVar[int]
    CORRECTED_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    BY_CLASS_FIELD_NUMBER: _ClassVar[int]
    SORT_BY_CLASS_FIELD_NUMBER: _ClassVar[int]
    bins: int
    corrected: bool
    columns: _containers.RepeatedScalarFieldContainer[int]
    by_class: bool
    sort_by_class: bool
    def __init__(self, bins: _Optional[int] = ..., corrected: _Optional[bool] = ..., columns: _Optional[_Iterable[int]] = ..., by_class: _Optional[bool] = ..., sort_by_class: _Optional[bool] = ...) -> None: ...

class Relevant(_message.Message):
    __slots__ = ("values", "mostly_numbers", "label_entropy", "classes", "merged")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    MOSTLY_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    LABEL_ENTROPY_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    MERGED_FIELD_NUMBER: _ClassVar[int]
    values: bytes
    mostly_numbers: _containers.RepeatedScalarFieldContainer[int]
    label_entropy: int
    classes: _containers.RepeatedScalarFieldContainer[int]
    merged: bool
    def __init__(self, values: _Optional[bytes] = ..., mostly_numbers: _Optional[_Iterable[int]] = ..., label_entropy: _Optional[int] = ..., classes: _Optional[_Iterable[int]] = ..., merged: _Optional[bool] = ...) -> None: ...

class Leaks(_message.Message):
    __slots__ = ("columns",)
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, columns: _Optional[_Iterable[int]] = ...) -> None: ...

class Shares(_message.Message):
    __slots__ = ("values", "missing", "marks")
    VALUES_FIELD_NUMBER: _ClassVar[int]
    MISSING_FIELD_NUMBER: _ClassVar[int]
    MARKS_FIELD_NUMBER: _ClassVar[int]
    values: _containers.RepeatedScalarFieldContainer[int]
    missing: _containers.RepeatedScalarFieldContainer[int]
    marks: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, values: _Optional[_Iterable[int]] = ..., missing: _Optional[_Iterable[int]] = ..., marks: _Optional[_Iterable[int]] = ...) -> None: ...

class Storage(_message.Message):
    __slots__ = ("columns",)
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, columns: _Optional[_Iterable[int]] = ...) -> None: ...

class Sizes(_message.Message):
    __slots__ = ("bytes",)
    BYTES_FIELD_NUMBER: _ClassVar[int]
    bytes: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, bytes: _Optional[_Iterable[int]] = ...) -> None: ...

class Pairs(_message.Message):
    __slots__ = ("left_site", "right_site", "columns", "with_label")
    LEFT_SITE_FIELD_NUMBER: _ClassVar[int]
    RIGHT_SITE_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    WITH_LABEL_FIELD_NUMBER: _ClassVar[int]
    left_site: int
    right_site: int
    columns: bytes
    with_label: bool
    def __init__(self, left_site: _Optional[int] = ..., right_site: _Optional[int] = ..., columns: _Optional[bytes] = ..., with_label: _Optional[bool] = ...) -> None: ...

class Redundancy(_message.Message):
    __slots__ = ("batches", "corrected", "by_class", "sample")
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    CORRECTED_FIELD_NUMBER: _ClassVar[int]
    BY_CLASS_FIELD_NUMBER: _ClassVar[int]
    SAMPLE_FIELD_NUMBER: _ClassVar[int]
    batches: _containers.RepeatedCompositeFieldContainer[Pairs]
    corrected: bool
    by_class: bool
    sample: int
    def __init__(self, batches: _Optional[_Iterable[_Union[Pairs, _Mapping]]] = ..., corrected: _Optional[bool] = ..., by_class: _Optional[bool] = ..., sample: _Optional[int] = ...) -> None: ...

class Pairing(_message.Message):
    __slots__ = ("information", "codes")
    INFORMATION_FIELD_NUMBER: _ClassVar[int]
    CODES_FIELD_NUMBER: _ClassVar[int]
    information: bytes
    codes: bytes
    def __init__(self, information: _Optional[bytes] = ..., codes: _Optional[bytes] = ...) -> None: ...

class Pairings(_message.Message):
    __slots__ = ("batches",)
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    batches: _containers.RepeatedCompositeFieldContainer[Pairing]
    def __init__(self, batches: _Optional[_Iterable[_Union[Pairing, _Mapping]]] = ...) -> None: ...

class Tabulate(_message.Message):
    __slots__ = ("purpose", "tables")
    class Purpose(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        LEAKS: _ClassVar[Tabulate.Purpose]
        SPLINES: _ClassVar[Tabulate.Purpose]
        GROUPS: _ClassVar[Tabulate.Purpose]
    LEAKS: Tabulate.Purpose
    SPLINES: Tabulate.Purpose
    GROUPS: Tabulate.Purpose
    class Table(_message.Message):
        __slots__ = ("site", "column")
        SITE_FIELD_NUMBER: _ClassVar[int]
        COLUMN_FIELD_NUMBER: _ClassVar[int]
        site: int
        column: int
        def __init__(self, site: _Optional[int] = ..., column: _Optional[int] = ...) -> None: ...
    PURPOSE_FIELD_NUMBER: _ClassVar[int]
    TABLES_FIELD_NUMBER: _ClassVar[int]
    purpose: Tabulate.Purpose
    tables: _containers.RepeatedCompositeFieldContainer[Tabulate.Table]
    def __init__(self, purpose: _Optional[_Union[Tabulate.Purpose, str]] = ..., tables: _Optional[_Iterable[_Union[Tabulate.Table, _Mapping]]] = ...) -> None: ...

class Tabulated(_message.Message):
    __slots__ = ("columns", "labels", "label_means")
    class Column(_message.Message):
        __slots__ = ("codes", "text", "zero", "means", "knots")
        CODES_FIELD_NUMBER: _ClassVar[int]
        TEXT_FIELD_NUMBER: _ClassVar[int]
        ZERO_FIELD_NUMBER: _ClassVar[int]
        MEANS_FIELD_NUMBER: _ClassVar[int]
        KNOTS_FIELD_NUMBER: _ClassVar[int]
        codes: bytes
        text: bool
        zero: int
        means: _containers.RepeatedScalarFieldContainer[float]
        knots: _containers.RepeatedScalarFieldContainer[float]
        def __init__(self, codes: _Optional[bytes] = ..., text: _Optional[bool] = ..., zero: _Optional[int] = ..., means: _Optional[_Iterable[float]] = ..., knots: _Optional[_Iterable[float]] = ...) -> None: ...
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    LABELS_FIELD_NUMBER: _ClassVar[int]
    LABEL_MEANS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[Tabulated.Column]
    labels: _containers.RepeatedScalarFieldContainer[bytes]
    label_means: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, columns: _Optional[_Iterable[_Union[Tabulated.Column, _Mapping]]] = ..., labels: _Optional[_Iterable[bytes]] = ..., label_means: _Optional[_Iterable[float]] = ...) -> None: ...

class Survey(_message.Message):
    __slots__ = ("columns",)
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, columns: _Optional[_Iterable[int]] = ...) -> None: ...

class Widths(_message.Message):
    __slots__ = ("widths", "withheld", "cap", "mostly_numbers", "tags", "useful_splines", "min_count")
    WIDTHS_FIELD_NUMBER: _ClassVar[int]
    WITHHELD_FIELD_NUMBER: _ClassVar[int]
    CAP_FIELD_NUMBER: _ClassVar[int]
    MOSTLY_NUMBERS_FIELD_NUMBER: _ClassVar[int]
    TAGS_FIELD_NUMBER: _ClassVar[int]
    USEFUL_SPLINES_FIELD_NUMBER: _ClassVar[int]
    MIN_COUNT_FIELD_NUMBER: _ClassVar[int]
    widths: _containers.RepeatedScalarFieldContainer[int]
    withheld: _containers.RepeatedScalarFieldContainer[int]
    cap: int
    mostly_numbers: _containers.RepeatedScalarFieldContainer[int]
    tags: _containers.RepeatedScalarFieldContainer[bytes]
    useful_splines: _containers.RepeatedScalarFieldContainer[int]
    min_count: int
    def __init__(self, widths: _Optional[_Iterable[int]] = ..., withheld: _Optional[_Iterable[int]] = ..., cap: _Optional[int] = ..., mostly_numbers: _Optional[_Iterable[int]] = ..., tags: _Optional[_Iterable[bytes]] = ..., useful_splines: _Optional[_Iterable[int]] = ..., min_count: _Optional[int] = ...) -> None: ...

class Feature(_message.Message):
    __slots__ = ("site", "column", "width", "name", "tag", "preference")
    SITE_FIELD_NUMBER: _ClassVar[int]
    COLUMN_FIELD_NUMBER: _ClassVar[int]
    WIDTH_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    PREFERENCE_FIELD_NUMBER: _ClassVar[int]
    site: int
    column: int
    width: int
    name: str
    tag: bytes
    preference: int
    def __init__(self, site: _Optional[int] = ..., column: _Optional[int] = ..., width: _Optional[int] = ..., name: _Optional[str] = ..., tag: _Optional[bytes] = ..., preference: _Optional[int] = ...) -> None: ...

class Screen(_message.Message):
    __slots__ = ("features", "loss", "min_count")
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    MIN_COUNT_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedCompositeFieldContainer[Feature]
    loss: str
    min_count: int
    def __init__(self, features: _Optional[_Iterable[_Union[Feature, _Mapping]]] = ..., loss: _Optional[str] = ..., min_count: _Optional[int] = ...) -> None: ...

class Screened(_message.Message):
    __slots__ = ("terms", "winsorised", "winsorised_label", "targets")
    class Term(_message.Message):
        __slots__ = ("number", "column", "fixed", "original", "extra")
        NUMBER_FIELD_NUMBER: _ClassVar[int]
        COLUMN_FIELD_NUMBER: _ClassVar[int]
        FIXED_FIELD_NUMBER: _ClassVar[int]
        ORIGINAL_FIELD_NUMBER: _ClassVar[int]
        EXTRA_FIELD_NUMBER: _ClassVar[int]
        number: int
        column: int
        fixed: bool
        original: bool
        extra: bool
        def __init__(self, number: _Optional[int] = ..., column: _Optional[int] = ..., fixed: _Optional[bool] = ..., original: _Optional[bool] = ..., extra: _Optional[bool] = ...) -> None: ...
    TERMS_FIELD_NUMBER: _ClassVar[int]
    WINSORISED_FIELD_NUMBER: _ClassVar[int]
    WINSORISED_LABEL_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    terms: _containers.RepeatedCompositeFieldContainer[Screened.Term]
    winsorised: _containers.RepeatedScalarFieldContainer[int]
    winsorised_label: bool
    targets: int
    def __init__(self, terms: _Optional[_Iterable[_Union[Screened.Term, _Mapping]]] = ..., winsorised: _Optional[_Iterable[int]] = ..., winsorised_label: _Optional[bool] = ..., targets: _Optional[int] = ...) -> None: ...

class CountAgreements(_message.Message):
    __slots__ = ("start", "stop", "terms", "widths")
    START_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    WIDTHS_FIELD_NUMBER: _ClassVar[int]
    start: int
    stop: int
    terms: _containers.RepeatedCompositeFieldContainer[Screened.Term]
    widths: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, start: _Optional[int] = ..., stop: _Optional[int] = ..., terms: _Optional[_Iterable[_Union[Screened.Term, _Mapping]]] = ..., widths: _Optional[_Iterable[int]] = ...) -> None: ...

class Agreements(_message.Message):
    __slots__ = ("uploads", "products")
    UPLOADS_FIELD_NUMBER: _ClassVar[int]
    PRODUCTS_FIELD_NUMBER: _ClassVar[int]
    uploads: _containers.RepeatedScalarFieldContainer[bytes]
    products: Products
    def __init__(self, uploads: _Optional[_Iterable[bytes]] = ..., products: _Optional[_Union[Products, _Mapping]] = ...) -> None: ...

class Compare(_message.Message):
    __slots__ = ("pairs",)
    class Side(_message.Message):
        __slots__ = ("site", "term")
        SITE_FIELD_NUMBER: _ClassVar[int]
        TERM_FIELD_NUMBER: _ClassVar[int]
        site: int
        term: Screened.Term
        def __init__(self, site: _Optional[int] = ..., term: _Optional[_Union[Screened.Term, _Mapping]] = ...) -> None: ...
    class Pair(_message.Message):
        __slots__ = ("left", "right")
        LEFT_FIELD_NUMBER: _ClassVar[int]
        RIGHT_FIELD_NUMBER: _ClassVar[int]
        left: Compare.Side
        right: Compare.Side
        def __init__(self, left: _Optional[_Union[Compare.Side, _Mapping]] = ..., right: _Optional[_Union[Compare.Side, _Mapping]] = ...) -> None: ...
    PAIRS_FIELD_NUMBER: _ClassVar[int]
    pairs: _containers.RepeatedCompositeFieldContainer[Compare.Pair]
    def __init__(self, pairs: _Optional[_Iterable[_Union[Compare.Pair, _Mapping]]] = ...) -> None: ...

class Omit(_message.Message):
    __slots__ = ("terms",)
    TERMS_FIELD_NUMBER: _ClassVar[int]
    terms: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, terms: _Optional[_Iterable[int]] = ...) -> None: ...

class Encode(_message.Message):
    __slots__ = ("features", "targets", "label_caps")
    class LabelCapsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    LABEL_CAPS_FIELD_NUMBER: _ClassVar[int]
    features: _containers.RepeatedCompositeFieldContainer[Feature]
    targets: int
    label_caps: _containers.ScalarMap[str, int]
    def __init__(self, features: _Optional[_Iterable[_Union[Feature, _Mapping]]] = ..., targets: _Optional[int] = ..., label_caps: _Optional[_Mapping[str, int]] = ...) -> None: ...

class Encoded(_message.Message):
    __slots__ = ("columns", "targets", "other_class", "withheld_targets", "new_classes", "separations")
    class Column(_message.Message):
        __slots__ = ("level", "mean", "scale", "bulk", "knots")
        LEVEL_FIELD_NUMBER: _ClassVar[int]
        MEAN_FIELD_NUMBER: _ClassVar[int]
        SCALE_FIELD_NUMBER: _ClassVar[int]
        BULK_FIELD_NUMBER: _ClassVar[int]
        KNOTS_FIELD_NUMBER: _ClassVar[int]
        level: str
        mean: float
        scale: float
        bulk: float
        knots: _containers.RepeatedScalarFieldContainer[float]
        def __init__(self, level: _Optional[str] = ..., mean: _Optional[float] = ..., scale: _Optional[float] = ..., bulk: _Optional[float] = ..., knots: _Optional[_Iterable[float]] = ...) -> None: ...
    class Separation(_message.Message):
        __slots__ = ("target", "column", "positive")
        TARGET_FIELD_NUMBER: _ClassVar[int]
        COLUMN_FIELD_NUMBER: _ClassVar[int]
        POSITIVE_FIELD_NUMBER: _ClassVar[int]
        target: int
        column: int
        positive: bool
        def __init__(self, target: _Optional[int] = ..., column: _Optional[int] = ..., positive: _Optional[bool] = ...) -> None: ...
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    OTHER_CLASS_FIELD_NUMBER: _ClassVar[int]
    WITHHELD_TARGETS_FIELD_NUMBER: _ClassVar[int]
    NEW_CLASSES_FIELD_NUMBER: _ClassVar[int]
    SEPARATIONS_FIELD_NUMBER: _ClassVar[int]
    columns: _containers.RepeatedCompositeFieldContainer[Encoded.Column]
    targets: _containers.RepeatedCompositeFieldContainer[Encoded.Column]
    other_class: str
    withheld_targets: int
    new_classes: bool
    separations: _containers.RepeatedCompositeFieldContainer[Encoded.Separation]
    def __init__(self, columns: _Optional[_Iterable[_Union[Encoded.Column, _Mapping]]] = ..., targets: _Optional[_Iterable[_Union[Encoded.Column, _Mapping]]] = ..., other_class: _Optional[str] = ..., withheld_targets: _Optional[int] = ..., new_classes: _Optional[bool] = ..., separations: _Optional[_Iterable[_Union[Encoded.Separation, _Mapping]]] = ...) -> None: ...

class Upload(_message.Message):
    __slots__ = ("chunk",)
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    chunk: int
    def __init__(self, chunk: _Optional[int] = ...) -> None: ...

class Multiply(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Products(_message.Message):
    __slots__ = ("blocks", "targets")
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    blocks: _containers.RepeatedScalarFieldContainer[bytes]
    targets: Products
    def __init__(self, blocks: _Optional[_Iterable[bytes]] = ..., targets: _Optional[_Union[Products, _Mapping]] = ...) -> None: ...

class Solve(_message.Message):
    __slots__ = ("blocks",)
    class Block(_message.Message):
        __slots__ = ("columns", "correlations", "start", "curvature", "l1", "l2")
        COLUMNS_FIELD_NUMBER: _ClassVar[int]
        CORRELATIONS_FIELD_NUMBER: _ClassVar[int]
        START_FIELD_NUMBER: _ClassVar[int]
        CURVATURE_FIELD_NUMBER: _ClassVar[int]
        L1_FIELD_NUMBER: _ClassVar[int]
        L2_FIELD_NUMBER: _ClassVar[int]
        columns: _containers.RepeatedScalarFieldContainer[int]
        correlations: bytes
        start: bytes
        curvature: float
        l1: float
        l2: float
        def __init__(self, columns: _Optional[_Iterable[int]] = ..., correlations: _Optional[bytes] = ..., start: _Optional[bytes] = ..., curvature: _Optional[float] = ..., l1: _Optional[float] = ..., l2: _Optional[float] = ...) -> None: ...
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    blocks: _containers.RepeatedCompositeFieldContainer[Solve.Block]
    def __init__(self, blocks: _Optional[_Iterable[_Union[Solve.Block, _Mapping]]] = ...) -> None: ...

class Score(_message.Message):
    __slots__ = ("rows", "histogram", "models")
    class Histogram(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        TRAINING_BY_CLASS: _ClassVar[Score.Histogram]
        BY_CLASS: _ClassVar[Score.Histogram]
        RESIDUALS: _ClassVar[Score.Histogram]
    TRAINING_BY_CLASS: Score.Histogram
    BY_CLASS: Score.Histogram
    RESIDUALS: Score.Histogram
    class Model(_message.Message):
        __slots__ = ("target", "coefficients", "intercept", "step")
        TARGET_FIELD_NUMBER: _ClassVar[int]
        COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
        INTERCEPT_FIELD_NUMBER: _ClassVar[int]
        STEP_FIELD_NUMBER: _ClassVar[int]
        target: int
        coefficients: bytes
        intercept: float
        step: float
        def __init__(self, target: _Optional[int] = ..., coefficients: _Optional[bytes] = ..., intercept: _Optional[float] = ..., step: _Optional[float] = ...) -> None: ...
    ROWS_FIELD_NUMBER: _ClassVar[int]
    HISTOGRAM_FIELD_NUMBER: _ClassVar[int]
    MODELS_FIELD_NUMBER: _ClassVar[int]
    rows: RowSet
    histogram: Score.Histogram
    models: _containers.RepeatedCompositeFieldContainer[Score.Model]
    def __init__(self, rows: _Optional[_Union[RowSet, str]] = ..., histogram: _Optional[_Union[Score.Histogram, str]] = ..., models: _Optional[_Iterable[_Union[Score.Model, _Mapping]]] = ...) -> None: ...

class Weigh(_message.Message):
    __slots__ = ("shares",)
    class Share(_message.Message):
        __slots__ = ("weights", "columns")
        WEIGHTS_FIELD_NUMBER: _ClassVar[int]
        COLUMNS_FIELD_NUMBER: _ClassVar[int]
        weights: bytes
        columns: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, weights: _Optional[bytes] = ..., columns: _Optional[_Iterable[int]] = ...) -> None: ...
    SHARES_FIELD_NUMBER: _ClassVar[int]
    shares: _containers.RepeatedCompositeFieldContainer[Weigh.Share]
    def __init__(self, shares: _Optional[_Iterable[_Union[Weigh.Share, _Mapping]]] = ...) -> None: ...

class Gradients(_message.Message):
    __slots__ = ("weights", "corrections")
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    CORRECTIONS_FIELD_NUMBER: _ClassVar[int]
    weights: _containers.RepeatedScalarFieldContainer[bytes]
    corrections: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, weights: _Optional[_Iterable[bytes]] = ..., corrections: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Store(_message.Message):
    __slots__ = ("name", "columns", "targets", "exponent", "sites", "population", "classes")
    class Target(_message.Message):
        __slots__ = ("coefficients", "intercept")
        COEFFICIENTS_FIELD_NUMBER: _ClassVar[int]
        INTERCEPT_FIELD_NUMBER: _ClassVar[int]
        coefficients: bytes
        intercept: float
        def __init__(self, coefficients: _Optional[bytes] = ..., intercept: _Optional[float] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    TARGETS_FIELD_NUMBER: _ClassVar[int]
    EXPONENT_FIELD_NUMBER: _ClassVar[int]
    SITES_FIELD_NUMBER: _ClassVar[int]
    POPULATION_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    name: str
    columns: _containers.RepeatedScalarFieldContainer[int]
    targets: _containers.RepeatedCompositeFieldContainer[Store.Target]
    exponent: int
    sites: _containers.RepeatedScalarFieldContainer[str]
    population: str
    classes: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., columns: _Optional[_Iterable[int]] = ..., targets: _Optional[_Iterable[_Union[Store.Target, _Mapping]]] = ..., exponent: _Optional[int] = ..., sites: _Optional[_Iterable[str]] = ..., population: _Optional[str] = ..., classes: _Optional[_Iterable[str]] = ...) -> None: ...

class Recall(_message.Message):
    __slots__ = ("model", "id")
    MODEL_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    model: str
    id: str
    def __init__(self, model: _Optional[str] = ..., id: _Optional[str] = ...) -> None: ...

class Recalled(_message.Message):
    __slots__ = ("sites", "population", "rows")
    SITES_FIELD_NUMBER: _ClassVar[int]
    POPULATION_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    sites: _containers.RepeatedScalarFieldContainer[str]
    population: str
    rows: Opened
    def __init__(self, sites: _Optional[_Iterable[str]] = ..., population: _Optional[str] = ..., rows: _Optional[_Union[Opened, _Mapping]] = ...) -> None: ...

class Predict(_message.Message):
    __slots__ = ("shared", "places", "rows")
    SHARED_FIELD_NUMBER: _ClassVar[int]
    PLACES_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    shared: bytes
    places: bytes
    rows: int
    def __init__(self, shared: _Optional[bytes] = ..., places: _Optional[bytes] = ..., rows: _Optional[int] = ...) -> None: ...

class Part(_message.Message):
    __slots__ = ("scores", "counts", "ids", "id_columns", "label", "classes", "loss", "exponent")
    class Counts(_message.Message):
        __slots__ = ("feature", "missing", "unseen")
        FEATURE_FIELD_NUMBER: _ClassVar[int]
        MISSING_FIELD_NUMBER: _ClassVar[int]
        UNSEEN_FIELD_NUMBER: _ClassVar[int]
        feature: str
        missing: int
        unseen: int
        def __init__(self, feature: _Optional[str] = ..., missing: _Optional[int] = ..., unseen: _Optional[int] = ...) -> None: ...
    SCORES_FIELD_NUMBER: _ClassVar[int]
    COUNTS_FIELD_NUMBER: _ClassVar[int]
    IDS_FIELD_NUMBER: _ClassVar[int]
    ID_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    CLASSES_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    EXPONENT_FIELD_NUMBER: _ClassVar[int]
    scores: bytes
    counts: _containers.RepeatedCompositeFieldContainer[Part.Counts]
    ids: bytes
    id_columns: _containers.RepeatedScalarFieldContainer[str]
    label: str
    classes: _containers.RepeatedScalarFieldContainer[str]
    loss: str
    exponent: int
    def __init__(self, scores: _Optional[bytes] = ..., counts: _Optional[_Iterable[_Union[Part.Counts, _Mapping]]] = ..., ids: _Optional[bytes] = ..., id_columns: _Optional[_Iterable[str]] = ..., label: _Optional[str] = ..., classes: _Optional[_Iterable[str]] = ..., loss: _Optional[str] = ..., exponent: _Optional[int] = ...) -> None: ...
