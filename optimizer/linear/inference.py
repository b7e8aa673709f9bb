"""Standard errors of least squares, from cross products of standardised columns."""

import numpy as np

from optimizer.arrays import Floats
from optimizer.linear.blocks import FLAT


def standard_errors(
    gram: Floats, with_target: Floats, square: float, coefficients: Floats, offsets: Floats, rows: int
) -> Floats:
    """Of the intercept, then of each coefficient: the roots of the diagonal of σ²(XᵀX)⁻¹, with σ² = RSS / (n − rank).

    `offsets` has each column's mean over its scale. NaN stands for what collinear columns leave undetermined.
    """
    values, vectors = np.linalg.eigh(gram)
    real = values > FLAT
    residual = square - coefficients @ (2 * with_target - gram @ coefficients)
    freedom = rows - 1 - np.count_nonzero(real)
    contrasts = np.vstack([offsets, np.eye(len(gram))]) @ vectors
    spreads = (contrasts[:, real] ** 2 / values[real]).sum(axis=1)
    spreads[0] += 1
    undetermined = np.linalg.norm(contrasts[:, ~real], axis=1) > 1e-5 * np.linalg.norm(contrasts, axis=1)
    return np.where(undetermined | (freedom < 1), np.nan, np.sqrt(spreads * max(residual, 0) / max(freedom, 1)))
