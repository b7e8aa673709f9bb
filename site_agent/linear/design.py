"""Builds a site's block of the design matrix, within the policy."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optimizer.linear import separation, splines
from optimizer.linear.scaling import Scaling
from optimizer.losses import LOSSES, Loss
from protocol import columns as forms
from protocol import messages_pb2 as pb
from protocol.aggregates import fingerprints
from protocol.aggregates.products import Layout
from protocol.arrays import Floats
from protocol.crypto.handshake import Identity
from protocol.crypto.keys import Key, PartyIndex
from protocol.errors import ColonnadeError
from protocol.host.cores import on_every_core
from protocol.transport.chunks import check_demand
from site_agent.governance.entries import Modelled
from site_agent.governance.ledger import Ledger
from site_agent.governance.policy import Policy
from site_agent.linear.encoding import UNCHANGED, Encoding, Term
from site_agent.linear.history import History
from site_agent.linear.screening import ScreenedLabel, Screening
from site_agent.linear.targets import Targets
from site_agent.reading.cells import Column, Text
from site_agent.rows.alignment import Cohort
from site_agent.rows.changes import ChangeCheck

_CELLS_HELD = 1 << 25  # In memory from the survey to the encoding. Larger tables are read again.


@dataclass(frozen=True)
class Design:
    """Standardised model columns and targets, one in each row of their arrays, with the rows ordered by row set."""

    layout: Layout
    ids: pa.Array
    columns: Floats
    targets: Floats
    row_sets: Sequence[slice]
    summary: pb.Encoded
    encodings: Mapping[int, Encoding]
    """By the column's number."""
    loss: Loss


@dataclass(frozen=True)
class _Screened:
    request: pb.Screen
    targets: Targets
    screening: Screening


class DesignBuilder:
    """Answers `survey`, `screen`, any `compare` and `omit`, and `encode`, in that order.

    It also counts the model columns of all sites against the policy's cap, both for the job and in the ledger.
    """

    def __init__(
        self,
        cohort: Cohort,
        policy: Policy,
        party: PartyIndex,
        identity: Identity,
        ledger: Ledger | None,
        changes: ChangeCheck | None,
    ) -> None:
        self._cohort, self._rules, self._scratch, self._party = cohort, policy.rules, policy.scratch, party
        self._identity, self._ledger, self._changes = identity, ledger, changes
        self._order = np.argsort(cohort.rows.sets.codes, kind="stable")
        self._positions = cohort.rows.positions[self._order]
        ends = np.cumsum(cohort.rows.sets.counts).tolist()
        self._row_sets = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self._training_rows: int = ends[0]
        self.history = History(cohort, ledger)
        self._surveyed: dict[int, Encoding] = {}
        self._tags: dict[int, bytes] = {}
        self._held: dict[int, Column] = {}
        self._screened: _Screened | None = None
        self._widths: dict[str, int] = {}
        """The model columns that this job has used, over all sites, by feature."""

    def survey(self, request: pb.Survey) -> pb.Widths:
        """Say how many model columns each of these columns would become."""
        reply = pb.Widths(cap=self._rules.column_cap(self._training_rows), min_count=self._rules.min_count)
        self._fit_encodings(request.columns, reply)
        for number in request.columns:
            reply.widths.append(len(self._surveyed[number].terms))
            reply.withheld.append(self._surveyed[number].withheld)
            reply.tags.append(self._tags[number])
        return reply

    def screen(self, request: pb.Screen, key: Key) -> pb.Screened:
        """Build the matrix, and change it until no row dominates."""
        self._screened = None
        self._cohort.rows.offer.check(numbers := own_features(request.features, self._party))
        self._check_cap({feature.name: feature.width for feature in request.features})
        if request.groups > max(self._training_rows // fingerprints.ROWS_PER_GROUP, 1):
            raise ColonnadeError("the coordinator asked for fingerprints of groups that have too few rows")
        encodings, earlier = {number: self._surveyed[number] for number in numbers}, self._unchanged_history()
        for number in earlier.keys() - encodings.keys():
            whole = self._surveyed[number]
            encodings[number] = replace(whole, terms=tuple(t for t in whole.terms if t.key in earlier[number].terms))

        min_count, settled = max(request.min_count, self._rules.min_count), self.history.label_ranks(self._label_tag)
        low, high = (max(k, min_count) if k > 1 else 1 for k in map(max, request.label_ranks, settled or UNCHANGED))
        targets = Targets.of(self._cohort, self._order, LOSSES[request.loss].classifies, min_count, (low, high))
        training = targets.values[:, : self._training_rows]
        label = ScreenedLabel(
            training, (low, high) if targets.is_number else UNCHANGED, targets.is_number and not settled
        )
        hasher = None
        if request.groups:
            hasher = fingerprints.Encoder(key, self._cohort.seed, self._training_rows, request.groups)
        screening = Screening(
            encodings, earlier, label, self._read, len(self._order), self._rules, self._scratch, hasher
        )
        screening.hide_dominant_rows({f.column: f.preference for f in request.features if f.site == self._party.site})
        self._screened = _Screened(request, targets, screening)
        return screening.summary()

    def compare(self, request: pb.Compare, key: Key) -> pb.Vectors:
        """Send this site's side of each pair of model columns that may be near-copies."""
        own = [
            (position, side.term)
            for position, pair in enumerate(request.pairs)
            for side in (pair.left, pair.right)
            if side.site == self._party.site
        ]
        check_demand(len(own), self._training_rows)
        values = self._latest().screening.values_of([term for _, term in own])
        sides = zip((key.derive("pair", position) for position, _ in own), values, strict=True)
        return pb.Vectors(vectors=[fingerprints.encode_rows(*side) for side in sides])

    def omit(self, request: pb.Omit) -> pb.Screened:
        screening = self._latest().screening
        screening.omit(request.terms)
        return screening.summary()

    def encode(self, request: pb.Encode) -> Design:
        """Settle the matrix as it was screened, once the cap and the ledger allow it."""
        screened, self._screened = self._latest(), None
        screening, targets, training = screened.screening, screened.targets, self._row_sets[pb.TRAINING]
        if list(screening.label_ranks) != list(screened.request.label_ranks):
            raise _not_screened()
        numbers = own_features(screened.request.features, self._party)
        encodings = {number: each for number in numbers if (each := screening.encodings[number]).terms}
        if self._changes:
            self._changes.admit_modelled_label(targets.label)
        layout = self._admit(request.features, encodings)
        self.history.record(
            {
                number: Modelled(self._tags[number].hex(), screening.ranks_of(number), [t.key for t in encoding.terms])
                for number, encoding in encodings.items()
            },
            Modelled(self._label_tag, screening.label_ranks, []) if targets.is_number else None,
        )
        self._surveyed.clear()
        self._held.clear()

        columns = screening.compacted(layout.widths[self._party.site])
        summary = pb.Encoded(
            columns=_describe(term for encoding in encodings.values() for term in encoding.terms),
            targets=_describe(targets.terms),
            withheld_targets=targets.rare_classes,
            new_classes=self._cohort.classes and self._rows_of_new_classes() >= self._rules.min_count,
        )
        loss = LOSSES[screened.request.loss]
        for target, values in enumerate(targets.values if loss.classifies else ()):
            for column, positive in separation.separating_columns(columns[:, training], values[training] > 0):
                summary.separations.add(target=target, column=column, positive=positive)
        ids = self._cohort.rows.ids.take(self._order)
        return Design(layout, ids, columns, targets.values, self._row_sets, summary, encodings, loss)

    def _fit_encodings(self, numbers: Sequence[int], findings: pb.Widths) -> None:
        """Also add to `findings` which splines are worth trying, and which text columns are mostly numbers."""
        offer, rules = self._cohort.rows.offer, self._rules
        of_splines = {number for number in numbers if forms.base_of(number) != number}
        targets: Floats = np.empty(0)
        if of_splines:
            targets = Targets.of(
                self._cohort, self._cohort.rows.of(pb.TRAINING), self._cohort.classes, rules.min_count
            ).values

        def fit(item: tuple[int, Column]) -> tuple[Encoding, bytes, bool]:
            number, column = item
            training = column.take(offer.training)
            encoding = (Encoding.of_spline if number in of_splines else Encoding.fit)(training, rules)
            if not (number in of_splines and encoding.terms) or isinstance(training, Text):
                return encoding, self._tag(column), False
            line = Scaling.fit(training).apply(training)
            return encoding, self._tag(column), splines.spline_matters(line, list(encoding.apply(training)), targets)

        small = (len(self._held) + len(numbers)) * offer.table.rows <= _CELLS_HELD
        # In order of position, so that a column and its spline are read together.
        for portion in offer.portions(sorted(numbers, key=forms.parts_of)):
            for (number, column), (encoding, tag, nonlinear) in zip(portion, on_every_core(fit, portion), strict=True):
                self._surveyed[number], self._tags[number] = encoding, tag
                if small:
                    self._held[number] = column
                if nonlinear:
                    findings.useful_splines.append(number)
                if isinstance(column, Text) and column.mostly_numbers:
                    findings.mostly_numbers.append(number)

    def _unchanged_history(self) -> dict[int, Modelled]:
        """The columns that were modelled before, and still have the same values."""
        earlier = self.history.columns
        self._fit_encodings([number for number in earlier if number not in self._surveyed], pb.Widths())
        return {number: entry for number, entry in earlier.items() if entry.tag == self._tags[number].hex()}

    def _tag(self, column: Column) -> bytes:
        """An opaque digest of a column's values, which depends on neither the holdout nor the order of the file."""
        if not self._ledger:
            return b""
        shared = column.take(self._cohort.rows.positions)
        return self._digest(pc.rank(shared.names).to_numpy()[shared.codes] if isinstance(shared, Text) else shared)

    @property
    def _label_tag(self) -> str:
        return self._digest(self._cohort.labels.values).hex()

    def _digest(self, values: Floats) -> bytes:
        return self._identity.private_tag("column", hashlib.sha256(values.data).digest())[:8]

    def _latest(self) -> _Screened:
        if self._screened is None:
            raise _not_screened()
        return self._screened

    def _read(self, numbers: Sequence[int]) -> Iterator[list[tuple[int, Column]]]:
        held = [(number, self._held[number]) for number in numbers if number in self._held]
        for portion in chain([held], self._cohort.rows.offer.portions([n for n in numbers if n not in self._held])):
            yield on_every_core(lambda item: (item[0], item[1].take(self._positions)), portion)

    def _rows_of_new_classes(self) -> int:
        training, held_out = np.split(self._cohort.labels.values[self._order], [self._training_rows])
        return int(np.count_nonzero(~np.isin(held_out, np.unique(training))))

    def _admit(self, features: Sequence[pb.Feature], encodings: Mapping[int, Encoding]) -> Layout:
        own = [(feature.column, feature.width) for feature in features if feature.site == self._party.site]
        if own != [(number, len(encoding.terms)) for number, encoding in encodings.items()]:
            raise _not_screened()
        widths = [0] * self._party.sites
        for feature in features:
            widths[feature.site] += feature.width
        asked = {feature.name: feature.width for feature in features}
        if len(asked) < len(features):
            raise ColonnadeError("a request names the same feature twice")
        self._check_cap(asked)
        if self._ledger:
            self._ledger.admit_columns({(f.name, f.tag): f.width for f in features}, self._rules, self._training_rows)
        self._widths |= asked
        return Layout(self._training_rows, tuple(widths))

    def _check_cap(self, widths: dict[str, int]) -> None:
        if excess := self._rules.excess([*(self._widths | widths).items()], self._training_rows):
            raise ColonnadeError(f"the job needs {excess}; name fewer with --features")


def own_features(features: Iterable[pb.Feature], party: PartyIndex) -> list[int]:
    return [feature.column for feature in features if feature.site == party.site]


def _not_screened() -> ColonnadeError:
    return ColonnadeError("a request came out of order, for model columns that were not screened; run the job again")


def _describe(terms: Iterable[Term]) -> list[pb.Encoded.Column]:
    return [
        pb.Encoded.Column(
            level=term.level,
            knots=[knot for knot in term.piece or () if knot is not None],
            mean=term.scaling.mean,
            scale=term.scaling.scale,
            bulk=term.scaling.bulk,
        )
        for term in terms
    ]
