"""What a curious coordinator can get from a recording of a whole run.

Each probe returns whether it found a leak. It must find none as things are, and must find one when the
protection that it checks is switched off. The keys are fresh in each run, so thresholds sit far beyond chance.
"""

import hashlib
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

from colonnade import Run, Train
from protocol import messages_pb2 as pb
from protocol.aggregates import gradients, ids, pairs, products, tables
from protocol.crypto import shuffles
from protocol.crypto.handshake import Handshake
from protocol.crypto.keys import Key, PartyIndex
from site_agent.linear.training import Trainer
from tests.support import pooled
from tests.support.cases import write
from tests.support.recording import Overheard, Recording, byte_fields, rank_correlations


class Case:
    """Three sites, one without the label. The probes are even told the secret order of the rows."""

    def __init__(self, folder=Path()):
        random = np.random.default_rng(0)
        factors = random.normal(size=(2, 1500))
        table = pd.DataFrame({f"x{j}": factors[j % 2] + random.normal(0, 0.6, 1500) for j in range(5)})
        table["x5"] = (factors[0] > 0.3) * 1.0
        table["y"] = (2 * factors[0] - 2 * factors[1] + random.logistic(size=1500) > 0) * 1.0
        table.index = [f"customer-{number:06d}" for number in range(1500)]
        self.table = table
        sites = {"a": table[["y", "x0", "x1"]], "b": table[["y", "x2", "x3"]], "c": table[["x4", "x5"]]}
        self.files = write(sites, folder)
        self.recording = Overheard(self.files, Run(label="y", population="a"))
        in_order = self.recording.row_sets("a")
        self.row_sets = [table.loc[names] for names in (*in_order, np.concatenate(in_order))]
        self.training = self.row_sets[0]

    def readings(self):
        """Every field of every message, and every sum of a field over the sites, read as each kind of number."""
        for exchange in self.recording.exchanges:
            for messages in (exchange.requests, exchange.replies):
                fields = [list(byte_fields(message)) for message in messages.values()]
                for field in itertools.chain(*fields):
                    octets = np.frombuffer(field, np.uint8)
                    yield octets
                    for skip in range(8):  # Words may follow a header.
                        yield from (octets[skip:][: (len(octets) - skip) // 8 * 8].view(t) for t in ("i8", "f8"))
                for parts in zip(*fields, strict=False):
                    if len(set(map(len, parts))) == 1 and len(parts[0]) % 8 == 0:
                        yield np.sum([np.frombuffer(part, np.int64) for part in parts], axis=0)

    def shuffled_codes(self):
        """For each cross-site pair, the two sites' vectors of codes. One side may be the label."""
        for exchange in self.recording.of("redundancy"):
            halves = {}
            for site, request in exchange.requests.items():
                answers = exchange.replies[site].pairings.batches
                for batch, answer in zip(request.redundancy.batches, answers, strict=True):
                    if answer.codes and not request.redundancy.sample:
                        codes = pairs.decode(answer.codes, len(batch.columns) // 8, len(self.training))
                        halves.setdefault(batch.SerializeToString(), []).append(codes)
            for left, right in halves.values():
                yield from zip(left, right, strict=True)

    def tabulated_codes(self):
        """Each side of each table of a column against the label."""
        for exchange in self.recording.of("tabulate"):
            for reply in exchange.replies.values():
                sides = [*(column.codes for column in reply.tabulated.columns), *reply.tabulated.labels]
                yield from (np.frombuffer(side, f"u{len(side) // len(self.training)}") for side in sides)

    def masked_vectors(self):
        """Each vector, one word for each training row, that should look uniform on its own."""
        rows = len(self.training)
        for exchange in self.recording.exchanges:
            messages = [*exchange.replies.values(), *exchange.requests.values()]
            if exchange.kind in ("upload", "score", "weigh"):
                for field in itertools.chain(*map(byte_fields, messages)):
                    if field and len(field) % (8 * rows) == 0:
                        yield from np.frombuffer(field, np.int64).reshape(-1, rows)


def dependent(left, right):
    table = pd.crosstab(left, right).to_numpy()
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    freedom = (table.shape[0] - 1) * (table.shape[1] - 1)
    return ((table - expected) ** 2 / expected).sum() > chi2.isf(1e-14, freedom)


def small(words):
    """Uniform words are below 2⁴⁸ once in 32,768 times."""
    return np.mean(abs(words.astype(float)) < 2**48, axis=-1) > 0.5


def something_correlates_with_a_column_label_or_prediction(case):
    readings = [reading for reading in case.readings() if len(reading) >= 100]
    for rows in case.row_sets:
        parts = [rows.x0 - rows.x1, rows.x2 - rows.x3, rows.x4 + rows.x5]
        signed = [(2 * rows.y - 1) * values for values in (rows.x0, rows.x1, sum(parts), *parts)]
        secrets = np.array([*rows.to_numpy().T, *parts, *signed])
        fitting = [reading for reading in readings if len(reading) % len(rows) < 2 and len(reading) >= len(rows)]
        vectors = np.vstack([r[: len(r) // len(rows) * len(rows)].reshape(-1, len(rows)) for r in fitting] or [[]])
        if vectors.size and abs(rank_correlations(vectors, secrets)).max() > 8 / len(rows) ** 0.5:
            return True
    return False


def codes_follow_a_columns_bins(case):
    bins = [pooled.bins_of(case.training[name]) for name in case.training]
    sent = list(itertools.chain(*case.shuffled_codes()))
    assert len(sent) >= 20
    return any(dependent(codes, column) for codes in sent for column in bins)


def codes_keep_the_names_of_bins(case):
    """The two ends of a strong pair would sit in the same corners of every table."""
    strong = [
        np.corrcoef(left, right)[0, 1] for left, right in case.shuffled_codes() if len(set(left) & set(right)) > 8
    ]
    return sum(correlation > 0.6 for correlation in strong) >= 3


def two_pairs_share_a_permutation(case):
    both = itertools.combinations(case.shuffled_codes(), 2)
    return any(dependent(first[0], other) for first, second in both for other in second)


def two_tables_share_a_permutation(case):
    """The label would then arrive twice in the same order."""
    labels = [side for each in case.recording.of("tabulate") for side in each.replies["a"].tabulated.labels]
    assert len(labels) >= 3
    return len(set(labels)) < len(labels)


def a_table_follows_the_rows(case):
    return abs(rank_correlations(list(case.tabulated_codes()), case.training.to_numpy().T)).max() > 0.25


def the_seed_can_be_read(case):
    """It would undo the rounding of the scores."""
    return case.recording.seed.secret in case.recording.wire


def a_vector_travels_unmasked(case):
    return small(np.array(list(case.masked_vectors()))).any()


def a_correction_travels_unmasked(case):
    """Without T, or the gradient's cancelling mask, a correction would be the same whatever covers it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products.Encoder, "mask", unmasked_columns)
        [exchange] = Recording(case.files, Train(label="y", loss="squared")).of("multiply")
    return not any(exchange.replies["a"].products.blocks[1])


def two_vectors_share_a_mask(case):
    vectors = np.array(list(case.masked_vectors()))[:, :32]
    return any(small(vectors[k] + sign * vectors[k + 1 :]).any() for k in range(len(vectors)) for sign in (1, -1))


def an_id_can_be_read_or_recognised(case):
    wire = bytes(case.recording.wire)
    names = [name.encode() for name in case.table.index[:50]]
    guesses = [*names, *(hashlib.new(kind, name).digest()[:8] for name in names for kind in ("sha256", "md5"))]
    again = Recording(case.files, Train(label="y", loss="squared")).of("open")[0].replies["a"].opened.id_hashes
    return any(guess in wire for guess in [*guesses, again[:16]])


def a_value_appears_as_bytes(case):
    wire, values = bytes(case.recording.wire), case.table.iloc[:20, :5].to_numpy().ravel()
    spellings = [*(value.tobytes() for value in values), *(repr(float(value)).encode()[:12] for value in values)]
    return any(
        spelling in wire
        for spelling in [*spellings, *(y[:64].to_numpy().tobytes() for y in (case.table.y, case.training.y))]
    )


def regression_rebuilds_a_column(case):
    """Solve scores = X·coefficients for X over the steps of a fit, as one can with textbook block descent."""
    coefficients, totals = [], []
    for step in case.recording.of("score"):
        for k in range(len(step.requests["a"].score.models) if step.requests["a"].score.rows == pb.TRAINING else 0):
            models = [request.score.models[k] for request in step.requests.values()]
            vector = np.frombuffer(b"".join(model.coefficients for model in models))
            coefficients.append([sum(model.intercept for model in models), *vector])
            parts = [np.frombuffer(reply.scores.vectors[k], np.int64) for reply in step.replies.values()]
            totals.append(np.sum(parts, axis=0) >> 1)  # The lowest bit is the class.
    assert np.linalg.matrix_rank(coefficients) == 7
    rebuilt = np.linalg.lstsq(np.array(coefficients), np.array(totals, float))[0][1:]
    return abs(rank_correlations(rebuilt, case.training.drop(columns="y").to_numpy().T)).max() > 0.25


def unmasked_columns(encoder, site, chunk, span=slice(None)):
    rows = encoder.layout.chunks[chunk]
    return np.zeros((encoder.layout.parties[site], rows.stop - rows.start), np.uint64)[span]


def upload_with_plain_targets(trainer, request):
    reply, targets = upload(trainer, request), trainer.design.targets
    if targets is not None:
        reply.vectors.append((1.0 * (targets > 0)).tobytes())
    return reply


def in_order(key, count, length):
    return np.tile(np.arange(length, dtype=np.uint32), (count, 1))


def ignoring(unwanted):
    """A derivation that leaves some labels out of a key's path."""
    derive = Key.derive
    return lambda key, *labels: derive(key, *(label for label in labels if not unwanted(labels, label)))


def one_share(weights, sites):
    whole = np.rint(weights * 2**31 / len(weights) ** 0.5).astype(np.int64)
    return [whole.tobytes(), *[bytes(whole.nbytes)] * (sites - 1)]


encode_ids, encode_table, shuffled = ids.encode, tables.encode, shuffles.shuffled
correction_mask, upload = products.Encoder._correction_mask, Trainer.upload
FIXED = Key(bytes(32))
SWITCHES = {
    "column masks": [(products.Encoder, "mask", unmasked_columns)],
    "correction masks": [
        (products.Encoder, "_correction_mask", lambda self, other: 0 * correction_mask(self, other)),
    ],
    "cancelling masks": [(PartyIndex, "cancelling_mask", lambda party, key, length: np.zeros(length, np.uint64))],
    "shares": [(gradients, "deal", one_share)],
    "score shuffles": [(shuffles, "permutations", in_order)],
    "bin renaming": [(shuffles, "permutations", in_order)],
    "pair shuffles": [
        (
            shuffles,
            "shuffled",
            lambda key, codes, slots, places, names, runs: np.take_along_axis(names, codes[slots], axis=1),
        )
    ],
    "fresh permutations": [(shuffles, "shuffled", lambda key, *rest: shuffled(FIXED, *rest))],
    "table shuffles": [(tables, "encode", lambda key, codes: codes.astype(np.uint8).tobytes())],
    "fresh table permutations": [(tables, "encode", lambda key, codes: encode_table(FIXED, codes))],
    "operation numbers": [
        (
            Key,
            "derive",
            ignoring(lambda labels, label: len(labels) == 1 and label not in (0, 1, 2, "rows", "parts", "ids")),
        )
    ],
    "model numbers": [
        (Key, "derive", ignoring(lambda labels, label: labels[0] == "histogram" and label != "histogram"))
    ],
    "keyed hashes": [(ids, "encode", lambda key, names: encode_ids(FIXED, names))],
    "encoding": [(Trainer, "upload", upload_with_plain_targets)],
    "sealing": [
        (Handshake, "seal", lambda self, peer, purpose, plain: plain),
        (Handshake, "unseal", lambda self, peer, purpose, sealed: sealed),
    ],
}
PROBES = [
    (something_correlates_with_a_column_label_or_prediction, "column masks"),
    (something_correlates_with_a_column_label_or_prediction, "score shuffles"),
    (a_table_follows_the_rows, "table shuffles"),
    (two_tables_share_a_permutation, "fresh table permutations"),
    (codes_follow_a_columns_bins, "pair shuffles"),
    (codes_keep_the_names_of_bins, "bin renaming"),
    (two_pairs_share_a_permutation, "fresh permutations"),
    (a_vector_travels_unmasked, "cancelling masks"),
    (a_vector_travels_unmasked, "shares"),
    (a_correction_travels_unmasked, "correction masks"),
    (two_vectors_share_a_mask, "operation numbers"),
    (two_vectors_share_a_mask, "model numbers"),
    (an_id_can_be_read_or_recognised, "keyed hashes"),
    (a_value_appears_as_bytes, "encoding"),
    (the_seed_can_be_read, "sealing"),
    (regression_rebuilds_a_column, "score shuffles"),
]


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """One run with every protection on. The probes only read it."""
    return Case(tmp_path_factory.mktemp("privacy"))


@pytest.mark.parametrize("probe", dict.fromkeys(probe for probe, _ in PROBES))
def test_the_coordinator_finds_no_leak(case, probe):
    assert not probe(case)


@pytest.mark.parametrize(("probe", "protection"), PROBES)
def test_each_probe_finds_the_leak_when_its_protection_is_off(probe, protection, monkeypatch):
    for owner, name, replacement in SWITCHES[protection]:
        monkeypatch.setattr(owner, name, replacement)
    assert probe(Case())


def test_only_training_rows_are_uploaded_and_the_test_rows_are_scored_once(case):
    [uploads] = case.recording.of("upload")
    widths = {
        site: [len(each) / 8 / len(case.training) for each in reply.uploaded.vectors]
        for site, reply in uploads.replies.items()
    }
    assert widths == {"a": [2, 1], "b": [2], "c": [2]}  # The population's site adds the target.
    scores = [exchange.requests["a"].score for exchange in case.recording.of("score")]
    assert [len(score.models) for score in scores if score.rows == pb.TEST] == [1]


def test_block_updates_come_from_the_sites_and_carry_only_their_own_coefficients(case):
    rounds = Recording(case.files, Run(label="y", splines=False)).of("solve")
    assert len(rounds) > 1
    for exchange in rounds:
        for message in (*exchange.requests.values(), *exchange.replies.values()):
            assert max(map(len, byte_fields(message)), default=0) <= 2 * 8
