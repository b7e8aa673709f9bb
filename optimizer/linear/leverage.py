"""Finds the rows that dominate a matrix of model columns, and the least change that hides each of them.

A row's leverage is its diagonal entry of the hat matrix. Near 1, some weighted sum of the columns is nearly zero
in every other row, so the cross products of that sum with any other column give that row's value.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from optimizer.arrays import Floats, Indices

HIGHEST = 0.8

_ILL_CONDITIONED = 1e-8  # Smaller eigenvalues of a Gram matrix are too inexact in float64.
_INVISIBLE = 2.0**-62  # A direction with less variance is lost when the columns are rounded to fixed point.
_CELLS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class DominantRow:
    row: int
    leverage: float
    weights: Floats
    """Of the sum of columns that singles the row out."""
    shares: Floats
    """How far the leverage would fall without each column."""

    def outliers(self, shifts: Floats) -> Indices:
        """The fewest cells whose winsorising hides the row, or none if that is not enough.

        `shifts` has how far winsorising each cell would lower the row's weighted sum.
        """
        # That sum equals the leverage h in this row, and its squares add up to h − h² over the other rows.
        hidden_below = np.sqrt(max(self.leverage * (1 - self.leverage), 1e-12) * HIGHEST / (1 - HIGHEST))
        order = np.argsort(-abs(shifts), kind="stable")
        enough = abs(self.leverage - shifts[order].cumsum()) < hidden_below
        return order[: enough.argmax() + 1 if enough.any() else 0]

    def column_to_drop(self, free: NDArray[np.bool_], places: Indices) -> int:
        """Of the `free` columns that do most to single the row out, the one whose place is last."""
        equals = np.flatnonzero(free & (self.shares >= 0.9 * self.shares[free].max()))
        return int(equals[np.argsort(places[equals], kind="stable")[-1]])


def dominant_rows(columns: Floats) -> list[DominantRow]:
    """The rows whose leverage, with an intercept, is above `HIGHEST`. `columns` has a centred vector in each row."""
    rows = columns.shape[1]
    variances, basis = _whitening(columns)
    # Along the directions of high variance, a row's length bounds its leverage. So most rows need only the others.
    enough = 10 * len(columns) / rows
    weak = basis[:, variances < enough].T
    bounds = np.concatenate([_lengths(weak @ part) + _lengths(part) / enough for part in _parts(columns)])
    found, precisions = [], np.maximum(_lengths(basis.T), np.finfo(float).tiny)
    for row in np.flatnonzero((1 + bounds) / rows > HIGHEST).tolist():
        white = columns[:, row] @ basis
        if (leverage := float(1 + white @ white) / rows) > HIGHEST:
            weights = basis @ white / rows
            found.append(DominantRow(row, leverage, weights, rows * weights**2 / precisions))
    return sorted(found, key=lambda each: -each.leverage)


def _whitening(columns: Floats) -> tuple[Floats, Floats]:
    """The variances of the principal components, and the weights that give each one a variance of 1.

    The components of tiny variance, where nearly equal columns differ, are measured again on the rows themselves.
    """
    rows = columns.shape[1]
    variances, vectors = np.linalg.eigh(columns @ columns.T / rows)
    if (tiny := variances < _ILL_CONDITIONED).any():
        rough = vectors[:, tiny]
        gram = sum((projected := rough.T @ part) @ projected.T for part in _parts(columns))
        variances[tiny], rotation = np.linalg.eigh(gram / rows)
        vectors[:, tiny] = rough @ rotation
    visible = variances > _INVISIBLE
    return variances[visible], vectors[:, visible] / np.sqrt(variances[visible])


def _parts(columns: Floats) -> Iterator[Floats]:
    step = _CELLS_AT_ONCE // len(columns) + 1
    return (columns[:, start : start + step] for start in range(0, columns.shape[1], step))


def _lengths(vectors: Floats) -> Floats:
    """The squared length of each column."""
    return np.einsum("ij,ij->j", vectors, vectors)
