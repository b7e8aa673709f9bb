"""Quasi-complete separation, where a coefficient of unpenalised logistic regression has no finite value."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from optimizer.arrays import Floats
from optimizer.linear.blocks import FLAT

_GLANCE = 64  # Rows of each class, which rule most columns out.
_NO_CURVATURE = 1e-3  # The mean of p(1 − p) over the rows that a direction moves.


def separating_columns(columns: Floats, positive: NDArray[np.bool_]) -> Iterator[tuple[int, bool]]:
    """Each column in which one class lies wholly at or above the other, and whether that is the positive class."""
    classes = np.flatnonzero(positive), np.flatnonzero(~positive)
    for upwards, (above, below) in ((True, classes), (False, classes[::-1])):
        possible = columns[:, above[:_GLANCE]].min(axis=1) >= columns[:, below[:_GLANCE]].max(axis=1)
        for column in np.flatnonzero(possible).tolist():
            if columns[column, above].min() >= columns[column, below].max():
                yield column, upwards


def flat_part(point: Floats, hessian: Floats, gram: Floats) -> Floats:
    """The part of a fitted point that moves only rows whose class is all but certain.

    Where a sum of columns separates some rows, this is that sum. The point and the Hessian include the intercept.
    """
    metric = np.pad(gram, (1, 0))
    metric[0, 0] = 1
    variances, vectors = np.linalg.eigh(metric)
    basis = vectors[:, variances > FLAT] / np.sqrt(variances[variances > FLAT])
    curvatures, rotation = np.linalg.eigh(basis.T @ hessian @ basis)
    flat = basis @ rotation[:, curvatures < _NO_CURVATURE]
    return flat @ (flat.T @ metric @ point)
