"""Builds a site's block of the model matrix, within the policy."""

import hashlib
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from optimizer import splines
from optimizer.scaling import Scaling
from protocol import columns as forms
from protocol import messages_pb2 as pb
from protocol.arrays import Floats
from protocol.cores import on_every_core
from protocol.errors import ColonnadeError
from protocol.handshake import Identity
from protocol.keys import Seat
from protocol.products import Layout
from site_agent import scratch
from site_agent.alignment import Cohort
from site_agent.cells import Column, Text
from site_agent.encoding import Encoding, Term
from site_agent.ledger import Ledger
from site_agent.policy import Policy

_CELLS_HELD = 1 << 25  # From the survey to the encoding. More are read again.


@dataclass(frozen=True)
class Design:
    """Standardised columns and targets, one in each row, over the shared rows ordered by row set."""

    layout: Layout
    ids: pa.Array
    columns: Floats
    targets: Floats
    row_sets: Sequence[slice]
    summary: pb.Encoded
    encodings: Mapping[int, Encoding]
    """By the column's number."""
    logistic: bool


class Designer:
    """Fits encodings, and counts the model columns of all sites against the cap: for the job, and in the ledger."""

    def __init__(self, cohort: Cohort, policy: Policy, seat: Seat, identity: Identity, ledger: Ledger | None) -> None:
        self._cohort, self._rules, self._scratch, self._seat = cohort, policy.rules, policy.scratch, seat
        self._identity, self._ledger = identity, ledger
        self._order = np.argsort(cohort.rows.sets.codes, kind="stable")
        ends = np.cumsum(cohort.rows.sets.counts).tolist()
        self._row_sets = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self._training_rows: int = ends[0]
        self._surveyed: dict[int, Encoding] = {}
        self._held: dict[int, Column] = {}
        self._modelled: dict[str, int] = {}

    def survey(self, request: pb.Survey) -> pb.Widths:
        offer, reply = self._cohort.rows.offer, pb.Widths(cap=self._rules.column_cap(self._training_rows))
        bends = {number for number in request.columns if forms.parts_of(number)[1] == forms.BENDS}
        targets = self._marks() if bends else np.empty(0)

        def fit(item: tuple[int, Column]) -> tuple[Encoding, bool, bytes]:
            number, column = item
            training = column.take(offer.training)
            encoding = (Encoding.of_bends if number in bends else Encoding.fit)(training, self._rules)
            if not (number in bends and encoding.terms) or isinstance(training, Text):
                return encoding, False, self._tag(column)
            line = Scaling.fit(training).apply(training)
            return encoding, splines.bends_matter(line, list(encoding.apply(training)), targets), self._tag(column)

        # In order of position, so that a column and its bends are read together.
        found, small = {}, len(request.columns) * offer.table.rows <= _CELLS_HELD
        for portion in offer.portions(sorted(request.columns, key=forms.parts_of)):
            for (number, column), fitted in zip(portion, on_every_core(fit, portion), strict=True):
                found[number], self._surveyed[number] = fitted, fitted[0]
                self._held.update({number: column} if small else {})
                reply.mostly_numbers.extend([number] * (isinstance(column, Text) and column.mostly_numbers))
        for number in request.columns:
            encoding, curved, tag = found[number]
            reply.MergeFrom(
                pb.Widths(
                    widths=[len(encoding.terms)], withheld=[encoding.withheld], tags=[tag], curved=[number] * curved
                )
            )
        return reply

    def _marks(self) -> Floats:
        """The standardised targets on the training rows."""
        training = [values[: self._training_rows] for values in self._targets(self._cohort.classes)[0].values()]
        return np.stack([Scaling.fit(values).apply(values) for values in training])

    def _tag(self, column: Column) -> bytes:
        """It depends on neither the holdout nor the order of the file's rows."""
        if not self._ledger:
            return b""
        shared = column.take(self._cohort.rows.positions)
        values = pc.rank(shared.names).to_numpy()[shared.codes] if isinstance(shared, Text) else shared
        return self._identity.private_tag("column", hashlib.sha256(values.data).digest())[:8]

    def encode(self, request: pb.Encode) -> Design:
        layout = self._admit(request.features)
        numbers = [feature.column for feature in request.features if feature.site == self._seat.site]
        encodings = {number: self._surveyed[number] for number in numbers}
        columns = scratch.matrix(self._scratch, np.float64, layout.widths[self._seat.site], len(self._order))
        ends = np.cumsum([len(encoding.terms) for encoding in encodings.values()], dtype=int)
        blocks = dict(zip(numbers, np.split(columns, ends), strict=False))
        positions = self._cohort.rows.positions[self._order]

        def fill(item: tuple[int, Column]) -> None:
            number, column = item
            deque(encodings[number].apply(column.take(positions), blocks[number]), maxlen=0)

        held = [(number, self._held[number]) for number in numbers if number in self._held]
        for portion in chain([held], self._cohort.rows.offer.portions([n for n in numbers if n not in self._held])):
            on_every_core(fill, portion)
        self._surveyed.clear()
        self._held.clear()

        targets, withheld = self._targets(request.logistic)
        scalings = {name: Scaling.fit(values[: self._training_rows]) for name, values in targets.items()}
        summary = pb.Encoded(
            columns=_describe(term for encoding in encodings.values() for term in encoding.terms),
            targets=_describe(Term(scaling, name) for name, scaling in scalings.items()),
            withheld_targets=withheld,
            new_classes=self._cohort.classes and self._rows_of_new_classes() >= self._rules.min_count,
        )
        standardised = np.stack([scalings[name].apply(values) for name, values in targets.items()])
        ids = self._cohort.rows.ids.take(self._order)
        return Design(layout, ids, columns, standardised, self._row_sets, summary, encodings, request.logistic)

    def _rows_of_new_classes(self) -> int:
        training, held_out = np.split(self._cohort.labels.values[self._order], [self._training_rows])
        return int(np.count_nonzero(~np.isin(held_out, np.unique(training))))

    def _admit(self, features: Sequence[pb.Encode.Feature]) -> Layout:
        widths = [0] * self._seat.sites
        for feature in features:
            if feature.site == self._seat.site and feature.width != len(self._surveyed[feature.column].terms):
                raise ColonnadeError("a request gives a feature the wrong number of model columns")
            widths[feature.site] += feature.width
        asked = {feature.name: feature.width for feature in features}
        if len(asked) < len(features):
            raise ColonnadeError("a request names the same feature twice")
        if excess := self._rules.excess([*(self._modelled | asked).items()], self._training_rows):
            raise ColonnadeError(f"the job needs {excess}; name fewer with --features")
        if self._ledger:
            self._ledger.admit_columns({(f.name, f.tag): f.width for f in features}, self._rules, self._training_rows)
        self._modelled |= asked
        return Layout(self._training_rows, tuple(widths))

    def _targets(self, logistic: bool) -> tuple[dict[str | None, Floats], int]:
        """The label itself, or an indicator for each class; and the number of classes too rare for one."""
        cohort, fewest = self._cohort, self._rules.min_count
        values = cohort.labels.values[self._order]
        training = values[: self._training_rows]
        classes, counts = np.unique(training, return_counts=True)
        rare = counts < fewest
        indicators = logistic or bool(cohort.labels.names)
        if logistic and not cohort.classes:
            raise ColonnadeError(f"the label {cohort.label!r} has no classes; use --loss squared, or set --task")
        if not self._rules.varies_enough(training) or (indicators and np.count_nonzero(~rare) < 2):
            raise ColonnadeError(
                f"the label {cohort.label!r} needs two values with {fewest} training rows each, "
                "or a model would show the few rows (min_count); add rows, or merge rare classes"
            )
        if not indicators:
            return {None: values}, 0
        if counts[rare].sum() < fewest:
            # Otherwise these few rows would be what is left when the other classes' products are added up.
            training[np.isin(training, classes[rare])] = classes[counts.argmax()]
        modelled = classes[-1:] if len(classes) == 2 else classes[~rare]
        return {cohort.labels.class_name(value): (values == value) * 1.0 for value in modelled}, int(rare.sum())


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
