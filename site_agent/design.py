"""Builds a site's block of the model matrix, within the policy."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protocol import messages_pb2 as pb
from protocol.arrays import Floats
from protocol.cores import on_every_core
from protocol.errors import ColonnadeError
from protocol.handshake import Identity
from protocol.keys import Seat
from protocol.products import Layout
from site_agent.alignment import Cohort
from site_agent.cells import Column, Text, mostly_numbers
from site_agent.encoding import Encoding, Scaling
from site_agent.ledger import Ledger
from site_agent.policy import Rules


@dataclass(frozen=True)
class Design:
    """Standardised columns and targets, one in each row, over the shared rows ordered by row set."""

    layout: Layout
    ids: pa.Array
    columns: Floats
    targets: Floats
    row_sets: Sequence[slice]
    summary: pb.Encoded


class Designer:
    """Fits encodings, and counts the model columns of all sites against the cap: for the job, and in the ledger."""

    def __init__(self, cohort: Cohort, rules: Rules, seat: Seat, identity: Identity, ledger: Ledger | None) -> None:
        self._cohort, self._rules, self._seat = cohort, rules, seat
        self._identity, self._ledger = identity, ledger
        self._order = np.argsort(cohort.rows.sets.codes, kind="stable")
        ends = np.cumsum(cohort.rows.sets.counts).tolist()
        self._row_sets = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self._training_rows: int = ends[0]
        self._surveyed: dict[int, tuple[Column, Encoding]] = {}
        self._modelled: dict[str, int] = {}

    def survey(self, request: pb.Survey) -> pb.Widths:
        positions = self._cohort.rows.training
        columns = self._cohort.rows.read(request.columns, self._rules)
        encodings = on_every_core(lambda column: Encoding.fit(column[positions], self._rules), columns)
        self._surveyed.update(zip(request.columns, zip(columns, encodings, strict=True), strict=True))
        return pb.Widths(
            widths=[len(encoding.columns) for encoding in encodings],
            withheld=[encoding.withheld for encoding in encodings],
            cap=self._rules.column_cap(self._training_rows),
            mostly_numbers=mostly_numbers(request.columns, columns),
            tags=on_every_core(self._tag, columns),
        )

    def _tag(self, column: Column) -> bytes:
        """It depends on neither the holdout nor the order of the file's rows."""
        if not self._ledger:
            return b""
        shared = column[self._cohort.rows.positions]
        values = pc.rank(shared.names).to_numpy()[shared.codes] if isinstance(shared, Text) else shared
        return self._identity.private_tag("column", hashlib.sha256(values.data).digest())[:8]

    def encode(self, request: pb.Encode) -> Design:
        layout = self._admit(request.features)
        own = [self._surveyed[feature.column] for feature in request.features if feature.site == self._seat.site]
        columns = np.empty((layout.widths[self._seat.site], len(self._order)))
        blocks = np.split(columns, np.cumsum([len(encoding.columns) for _, encoding in own], dtype=int))
        positions = self._cohort.rows.positions[self._order]
        on_every_core(lambda k: own[k][1].apply(own[k][0][positions], blocks[k]), range(len(own)))
        self._surveyed.clear()

        targets, withheld = self._targets(request.logistic)
        scalings = {name: Scaling.fit(values[: self._training_rows]) for name, values in targets.items()}
        summary = pb.Encoded(
            columns=[described for _, encoding in own for described in _describe(encoding.columns)],
            targets=_describe(scalings),
            withheld_targets=withheld,
        )
        standardised = np.stack([scalings[name].apply(values) for name, values in targets.items()])
        ids = self._cohort.rows.ids.take(self._order)
        return Design(layout, ids, columns, standardised, self._row_sets, summary)

    def _admit(self, features: Sequence[pb.Encode.Feature]) -> Layout:
        widths = [0] * self._seat.sites
        for feature in features:
            if feature.site == self._seat.site and feature.width != len(self._surveyed[feature.column][1].columns):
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


def _describe(columns: dict[str | None, Scaling]) -> list[pb.Encoded.Column]:
    return [
        pb.Encoded.Column(level=level, mean=scaling.mean, scale=scaling.scale, bulk=scaling.bulk)
        for level, scaling in columns.items()
    ]
