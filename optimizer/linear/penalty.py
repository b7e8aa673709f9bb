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


def ladder(fixed: Penalty, strongest_l1: float | None, weakest_l2: float | None) -> list[Penalty]:
    """Penalties to try, strongest first. Each part varies if its end is given. `strongest_l1` would zero everything."""
    steps = 6 if None not in (strongest_l1, weakest_l2) else 13
    l1 = np.geomspace(strongest_l1 / 2, strongest_l1 / 1000, steps).tolist() if strongest_l1 else [fixed.l1]
    l2 = np.geomspace(10, weakest_l2, steps).tolist() if weakest_l2 else [fixed.l2]
    return [
        Penalty(float(f"{a:.2g}") if strongest_l1 else a, float(f"{b:.2g}") if weakest_l2 else b)
        for a in l1
        for b in l2
    ]
