"""Sets predictions beside true labels that the analyst holds. No site sends a label to an analyst."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from colonnade.display.comparison import Comparison
from colonnade.files.joining import written_like
from colonnade.files.sources import Id, Source, source_of
from colonnade.parameters import SHARED
from colonnade.predictions import Predictions
from coordinator.api.signatures import public
from optimizer.evaluation import histograms
from protocol.errors import ColonnadeError
from site_agent.governance.policy_files import Settings, id_of, parse_options
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table
from site_agent.rows.labels import Labels, labelled


@dataclass(frozen=True)
class Truth:
    label: str
    ids: pa.Array
    labels: Labels

    @classmethod
    def read(cls, tables: Iterable[tuple[Source, Id, ParseOptions]], label: str) -> "Truth":
        """From the first that has the label."""
        for source, id, parsing in tables:
            table = open_table(source_of(source), id_of(id), "name the ID column with --id", parsing)
            if column := table.find(label):
                cells = table.text(column)
                known = labelled(label, cells, table.parsing)
                if known.any():
                    ids = table.ids(id_of(id)).filter(known)
                    return cls(label, ids, Labels.parse(label, cells.filter(known), table.parsing))
        raise ColonnadeError(f"no file has the label {label!r} to compare with; give one with --truth FILE")

    def compare(self, predictions: Predictions) -> Comparison:
        found = pc.index_in(predictions.ids, self.ids)
        if found.null_count:
            found = pc.coalesce(found, pc.index_in(predictions.ids, written_like(self.ids, predictions.ids)))
        found = found.fill_null(-1).to_numpy()
        rows, classes = found >= 0, predictions.classes
        if not rows.any() or (self.labels.names and not classes):
            raise ColonnadeError(f"the scores are written, but no scored row has a true {self.label!r} of their kind")
        true, scores = self.labels.values[found[rows]], predictions.scores[:, rows]
        if not classes:
            unit = float(abs(true - scores[0]).max()) or 1.0
            residuals = histograms.Residuals(np.sort(true - scores[0]) / unit, unit)
            return Comparison(self.label, classes, true, scores[0], residuals.metrics())
        position = {name.casefold(): k for k, name in enumerate(classes)}
        distinct, codes = np.unique(true, return_inverse=True)
        true = np.array([position.get(self.labels.class_name(each).casefold(), len(classes)) for each in distinct])[
            codes
        ]
        targets = range(len(classes))[-len(scores) :]
        split = [
            histograms.Scores(*(np.sort(s[(true == k) == side]) for side in (0, 1)))
            for k, s in zip(targets, scores, strict=True)
        ]
        quality, predicted = histograms.over_targets(split), predictions.winners.to_numpy()[rows]
        if quality:
            quality["accuracy"] = float(np.mean(predicted == true))
        if quality and not predictions.loss.classifies:
            del quality["log_loss"]
        if len(scores) == 1:
            predicted = predictions.loss.expected_value(scores[0]).clip(0, 1)
        return Comparison(self.label, classes, true, predicted, quality)


@public(SHARED)
def compare(predictions: Predictions, truth: Source, policy: Settings | None = None) -> Comparison:
    """Score predictions against true labels that you hold.

    Parameters
    ----------
    predictions : Predictions
        What `predict` returned.
    truth : path, DataFrame or Arrow table
        Your own table of IDs and labels.
    """
    tables = [(truth, predictions.id, parse_options(policy))]
    return Truth.read(tables, predictions.label).compare(predictions)
