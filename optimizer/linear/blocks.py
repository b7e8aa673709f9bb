"""A site's step in block coordinate descent: the best move for its own coefficients."""

from dataclasses import dataclass

import numba
import numpy as np

from optimizer.arrays import Floats
from optimizer.linear.penalty import Penalty

FLAT = 1e-12  # Fixed-point cross products cannot tell a smaller eigenvalue from zero.
_SWEEPS = 200


@dataclass(frozen=True)
class Step:
    """Minimise  −c·d + (curvature/2)·dᵀGd + penalty(start + d)  over d, with G the block's Gram matrix.

    c is each column's correlation with the partial residual, which is minus the gradient of the loss at `start`. It
    carries the effect of all the other blocks.
    """

    correlations: Floats
    start: Floats
    curvature: float
    penalty: Penalty

    def solve(self, gram: Floats) -> Floats:
        """The new coefficients, start + d."""
        hessian = self.curvature * gram + self.penalty.l2 * np.eye(len(gram))
        correlations = self.correlations - self.penalty.l2 * self.start
        if not self.penalty.l1:
            if self.penalty.l2 > FLAT * self.curvature:  # No direction is flat, and this is much faster.
                return self.start + np.linalg.solve(hessian, correlations)
            return self.start + newton_move(hessian, correlations, follow_flat=False)
        coefficients = self.start.copy()
        _sweep(hessian, correlations, coefficients, self.penalty.l1)
        return coefficients


def newton_move(hessian: Floats, correlations: Floats, follow_flat: bool) -> Floats:
    """Solve hessian·d = correlations, where collinear columns may leave some directions flat.

    The loss does not change along a flat direction, so the move ignores it. An l1 penalty does change, so with
    `follow_flat` the move runs far along it, and the caller stops at the first change of sign.
    """
    values, vectors = np.linalg.eigh(hessian)
    flat = FLAT * hessian.diagonal().max(initial=FLAT)
    move: Floats = vectors @ (correlations @ vectors / np.where(values > flat, values, flat if follow_flat else np.inf))
    return move


@numba.njit("void(float64[:, ::1], float64[::1], float64[::1], float64)", nogil=True, cache=True)
def _sweep(hessian: Floats, correlations: Floats, coefficients: Floats, l1: float) -> None:
    """Coordinate descent with soft thresholding. If it has not converged, the next round carries on."""
    for _ in range(_SWEEPS):
        largest = 0.0
        for j in range(len(correlations)):
            unpenalised = correlations[j] + hessian[j, j] * coefficients[j]
            change = (unpenalised - min(max(unpenalised, -l1), l1)) / hessian[j, j] - coefficients[j]
            if change:
                coefficients[j] += change
                for k in range(len(correlations)):
                    correlations[k] -= change * hessian[j, k]
                largest = max(largest, abs(change))
        if largest < 1e-14:
            return
