"""Colonnade's ranking as a scikit-learn feature selector, for a single table and no sites."""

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
from coordinator.api.signatures import public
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


@public(Rank)
class FeatureSelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Select the top `k` features by mutual information, penalising redundancy.

    Missing values get a bin of their own, and a DataFrame may have text columns.

    Parameters
    ----------
    k : int
        The number of features to select.
    corrected : bool
        Whether to subtract the mutual information that is expected by chance. False gives the plain estimate.

    Attributes
    ----------
    order_ : ndarray of shape (k,)
        The positions of the selected columns, best first.
    scores_ : ndarray of shape (k,)
        Their scores under the criterion, in bits.
    redundancy_ : ndarray of shape (k,)
        Their redundancy with the columns selected before them, in bits.
    relevance_ : ndarray of shape (n_features_in_,)
        The mutual information between each column and the label, in bits.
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
        """Rank the columns of `X`, and return this selector.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)
            The features, which may have missing values.
        y : array of shape (n_samples,)
            The label, which may not.
        """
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
        """Return the selected columns of `X`.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)
            A DataFrame with dates gives an array of objects, since NumPy has no type for both dates and numbers.
        """
        mixed = isinstance(X, pd.DataFrame) and any(kind.kind in "mM" for kind in X.dtypes)
        return super().transform(X.astype(object) if mixed else X)

    def _reader(self, X: Any, y: Any) -> tuple[Callable[[slice], list[Column]], Any]:
        """Validate the input, and return a function that reads a slice of the columns, and `y` as an array."""
        if not hasattr(X, "__arrow_c_stream__"):
            X, y = validate_data(self, X, y, dtype=[np.float64, np.float32], ensure_all_finite=False)
            return lambda part: [*map(finite, _transposed(X[:, part]))], y
        validate_data(self, X, y, skip_check_array=True)
        check_consistent_length(X, y := column_or_1d(y, warn=True))
        cells = source_of(X.reset_index(drop=True) if isinstance(X, pd.DataFrame) else X)
        assert isinstance(cells, pa.Table)
        # Rename the columns so that each keeps its position, even one that the reader would skip for its name.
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
    """Transpose through a compact copy. NumPy would otherwise traverse the whole table once for each column."""
    return np.ascontiguousarray(block.copy("K").T)


def _label_codes(job: Rank, y: Any) -> Codes:
    cells = open_table(source_of(pd.DataFrame({"y": y})), "", "", ParseOptions()).text("y")
    if pd.isna(y).any():
        raise ColonnadeError("y has missing values; remove those rows")
    labels, rows = Labels.parse("y", cells, ParseOptions(decimal=".")), np.arange(len(y))
    if len(np.unique(labels.values)) < 2:
        raise ColonnadeError("y has one class or one value, so no feature can be relevant to it")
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
