"""Scores for new rows, as their recipient has them after opening the sites' sealed parts."""

import base64
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from colonnade.files.folders import new_file
from colonnade.files.joining import own_ids, scored_rows
from colonnade.files.sources import Id, Source
from colonnade.files.splitting import write_csv
from colonnade.files.spreadsheets import as_text
from coordinator.api.results import PredictionCounts, PredictionSummary, SealedScores
from optimizer.arrays import Floats
from optimizer.evaluation.metrics import Metrics
from optimizer.losses import LOSSES, Loss
from protocol.aggregates import predictions
from protocol.crypto.handshake import Identity
from site_agent.reading.table import KEY_SEPARATOR

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, kw_only=True, eq=False)
class Predictions(PredictionCounts):
    """The scores of a stored model. `to_frame()` gives them as a DataFrame, and `write(file)` saves them."""

    id: Sequence[str]
    """The names of the ID's columns."""
    ids: pa.Array = field(repr=False)
    scores: Floats = field(repr=False)
    """By target, then by row: the intercept plus the coefficients times the columns."""
    classes: Sequence[str]
    loss: Loss = field(repr=False)

    @property
    def table(self) -> pa.Table:
        """The ID and the prediction. For classes, also each target's score and, if logistic, its probability."""
        parts = pc.split_pattern(self.ids, KEY_SEPARATOR, max_splits=len(self.id) - 1)
        names, columns = [*self.id, "prediction"], [pc.list_element(parts, k) for k in range(len(self.id))]
        if not self.classes:
            return pa.table([*columns, self.scores[0]], names)
        ends = [""] if len(self.scores) == 1 else [f"={name}" for name in self.classes]
        columns.append(pa.array(self.classes).take(self.winners))
        for title, values in (
            ("probability", self.probabilities if self.loss.classifies else ()),
            ("score", self.scores),
        ):
            names += [title + end for end in ends[: len(values)]]
            columns += list(values)
        return pa.table(columns, names)

    @property
    def winners(self) -> pa.Array:
        """Each row's position in `classes`."""
        if len(self.scores) > 1:
            return pa.array(self.scores.argmax(axis=0))
        return pa.array((self.scores[0] >= self.loss.threshold).astype(np.intp))

    @property
    def probabilities(self) -> Floats:
        """Of the positive class or, scaled to add up to 1, of each class against the rest."""
        if len(self.scores) == 1:
            return self.loss.expected_value(self.scores)
        logs = -np.logaddexp(0, -self.scores)
        return np.exp(logs - np.logaddexp.reduce(logs))

    def for_table(self, table: Source, id: Id | None = None) -> "Predictions":
        """The scores of your own table's IDs, written as that table writes them, so that the two can be joined.

        Parameters
        ----------
        table : path, DataFrame or Arrow table
            Your table. Its IDs that have no score are left out.
        id : str or list of str
            Its ID column or columns. By default, they are named as in the scores.
        """
        ids, rows = scored_rows(own_ids(table, self.id if id is None else id), self.ids)
        return replace(self, ids=ids, scores=self.scores[:, rows], rows=len(ids))

    def to_frame(self) -> "pd.DataFrame":
        """The `table` as a pandas DataFrame."""
        return self.table.to_pandas()

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=20, index=False)

    def write(self, file: str | os.PathLike[str]) -> None:
        """Save the `table`.

        Parameters
        ----------
        file : path
            A new file. It is Parquet if its name says so, and otherwise CSV, in which text that looks like a formula
            gets an apostrophe.
        """
        table = self.table
        with new_file(Path(file)) as draft:
            if Path(file).suffix.lower() == ".parquet":
                pq.write_table(table, draft)
            else:
                write_csv(pa.table([*map(_harmless, table.columns)], [*map(as_text, table.column_names)]), draft)

    def summary(self, labelled: int = 0, metrics: Metrics | None = None) -> PredictionSummary:
        """The counts without the scores.

        Parameters
        ----------
        labelled : int
            How many rows have a true label to compare with.
        metrics : Metrics
            The scores on those rows.
        """
        counts = {each.name: getattr(self, each.name) for each in fields(PredictionCounts)}
        return PredictionSummary(**counts, labelled=labelled, metrics=metrics)


def unseal(sealed: SealedScores, recipient: Identity) -> Predictions:
    parts = [
        predictions.unseal(base64.b64decode(text), recipient.signing_key, sealed.model, site)
        for site, text in sealed.parts.items()
    ]
    first = next(part for part in parts if part.ids)
    ids = predictions.unpack_ids(first.ids)
    scores = np.ldexp(predictions.decode([part.scores for part in parts]), first.exponent).reshape(-1, len(ids))
    by_length = pa.table({"length": pc.utf8_length(ids), "id": ids})  # So that 2 comes before 10.
    order = pc.sort_indices(by_length, [("length", "ascending"), ("id", "ascending")]).to_numpy()
    counts = [each for part in parts for each in part.counts]
    return Predictions(
        model=sealed.model,
        label=first.label,
        rows=len(ids),
        sites=sealed.sites,
        unscored={
            site.site: site.rows - site.without_id - (len(ids) if site.known is None else site.known)
            for site in sealed.sites
        },
        missing={each.feature: each.missing for each in counts if each.missing},
        unseen={each.feature: each.unseen for each in counts if each.unseen},
        id=list(first.id_columns),
        ids=ids.take(order),
        scores=scores[:, order],
        classes=list(first.classes),
        loss=LOSSES[first.loss],
    )


def _harmless(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    if pa.types.is_floating(column.type) or not pc.any(pc.match_substring_regex(column, r"(^|[,;\s])\W")).as_py():
        return column
    return pa.array(map(as_text, column.to_pylist()))
