"""The elastic-net penalty."""

from dataclasses import dataclass

import numpy as np

from optimizer.arrays import Floats


@dataclass(frozen=True)
class Penalty:
    """l1·‖β‖₁ + (l2/2)·‖β‖², as in scikit-learn and glmnet."""

    l1: float = 0.0
    l2: float = 0.0

    def change(self, start: Floats, end: Floats) -> float:
        """Its rise from `start` to `end`, which stays accurate when they are close."""
        return float(self.l1 * (abs(end) - abs(start)).sum() + self.l2 / 2 * (end - start) @ (end + start))

    def violation(self, coefficients: Floats, gradient: Floats) -> float:
        """How far the optimality conditions are from holding, given the gradient of the loss."""
        slope = gradient + self.l2 * coefficients
        at_zero = np.maximum(abs(slope) - self.l1, 0)
        distance = np.where(coefficients == 0, at_zero, abs(slope + self.l1 * np.sign(coefficients)))
        return float(distance.max(initial=0))
