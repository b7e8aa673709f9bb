"""Colonnade's ranking as a scikit-learn selector, for one table in one place."""

from collections.abc import Callable
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from colonnade.files.sources import source_of
from coordinator.api.jobs import Criterion, Rank, Task
from optimizer.arrays import Codes, Floats, Indices, Integers
from optimizer.information.criteria import CRITERIA
from optimizer.information.estimators import BIT, information_among, mutual_information
from optimizer.information.ranking import Ranking
from protocol.errors import ColonnadeError
from protocol.host.cores import CORES, on_every_core, slices
from site_agent.governance.policy import Rules
from site_agent.reading.cells import Column, finite
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table
from site_agent.rows.categories import bins_of
from site_agent.rows.labels import Labels

_COLUMNS_AT_ONCE = 16  # A cache line of float32.


class FeatureSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the top `k` features. The settings are those of `Rank`, and `corrected=False` is the plain estimator.

    Missing values are a bin of their own, and a DataFrame may hold text. After `fit`, `order_` has the picked columns'
    positions, best first, `scores_` and `redundancy_` have their figures in bits, and `relevance_` has every column's.
    """

    order_: Indices

    def __init__(
        self,
        k: int = 10,
        *,
        criterion: Criterion = "mrmr",
        corrected: bool = True,
        bins: int = 16,
        task: Task | None = None,
    ) -> None:
        self.k, self.criterion, self.corrected, self.bins, self.task = k, criterion, corrected, bins, task

    def fit(self, X: Any, y: Any) -> Self:
        try:
            if not isinstance(self.k, Integral) or self.k < 1:
                raise ColonnadeError("k must be a whole number, 1 or more")
            estimator: Any = "corrected" if self.corrected else "plugin"
            job = Rank(
                label="y", top=self.k, criterion=self.criterion, estimator=estimator, bins=self.bins, task=self.task
            )
            read, y = self._reader(X, y)
            ranking = _rank(job, read, self.n_features_in_, _label_codes(job, y))
        except ColonnadeError as error:
            raise ValueError(str(error).replace("--", "").partition(", list them under")[0]) from None
        self.order_, self.relevance_ = np.array(ranking.picks), ranking.relevance / BIT
        _, self.redundancy_, self.scores_ = np.transpose(ranking.scores())
        return self

    def transform(self, X: Any) -> Any:
        """A frame with dates gives objects, since NumPy has no type for both dates and numbers."""
        mixed = isinstance(X, pd.DataFrame) and any(kind.kind in "mM" for kind in X.dtypes)
        return super().transform(X.astype(object) if mixed else X)

    def _reader(self, X: Any, y: Any) -> tuple[Callable[[slice], list[Column]], Any]:
        if not hasattr(X, "__arrow_c_stream__"):
            X, y = validate_data(self, X, y, dtype=[np.float64, np.float32], ensure_all_finite=False)
            return lambda part: [*map(finite, _transposed(X[:, part]))], y
        validate_data(self, X, y, skip_check_array=True)
        check_consistent_length(X, y := column_or_1d(y, warn=True))
        cells = source_of(X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X)
        assert isinstance(cells, pa.Table)
        # Every column must keep its position, even one whose name the reader would pass over.
        names = [f"{name} ({k + 1})" for k, name in enumerate(cells.column_names)]
        table = open_table(cells.rename_columns([name.lstrip("_") for name in names]), "", "", ParseOptions())
        if table.unreadable:
            raise ColonnadeError(f"column {table.unreadable[0]!r} holds lists, structs or bytes; remove it")
        columns = table.read(table.names)
        return columns.__getitem__, y

    def _get_support_mask(self) -> Any:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.order_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _transposed(block: Floats) -> Floats:
    """By way of a compact copy: NumPy would otherwise walk the whole table once for each column."""
    return np.ascontiguousarray(block.copy("K").T)


def _label_codes(job: Rank, y: Any) -> Codes:
    cells = open_table(source_of(pd.DataFrame({"y": y})), "", "", ParseOptions()).text("y")
    if pd.isna(y).any():
        raise ColonnadeError("y has missing values; remove those rows")
    labels, rows = Labels.parse("y", cells, ParseOptions(decimal=".")), np.arange(len(y))
    if len(np.unique(labels.values)) < 2:
        raise ColonnadeError("y has one class or one value, so nothing can be relevant to it")
    return labels.codes(rows, labels.are_classes("y", rows, job.classes), job.bins)


def _rank(job: Rank, read: Callable[[slice], list[Column]], columns: int, label: Codes) -> Ranking:
    order = np.argsort(label, kind="stable") if job.by_class else slice(None)
    classes = [count for count in np.bincount(label).tolist() if count and job.by_class]
    codes = np.empty((columns, len(label)), np.uint8)

    def relevance(part: slice) -> Integers:
        for row, column in zip(codes[part], read(part), strict=True):
            row[:] = bins_of(column, job.bins, Rules())[order]
        return mutual_information(codes[part], label[None, order], job.corrected)

    def measure(pairs: Indices) -> Integers:
        return information_among(codes, pairs[:, 0], pairs[:, 1], job.corrected, classes)

    values = np.concatenate(on_every_core(relevance, slices(columns, _COLUMNS_AT_ONCE)))
    ranking = Ranking(values, job.top, CRITERIA[job.criterion])
    while len(pairs := ranking.advance()):
        parts = slices(len(pairs), min(-(-len(pairs) // CORES), 64))
        ranking.record(pairs, np.concatenate(on_every_core(measure, [pairs[part] for part in parts])))
    return ranking
