"""Logistic regression from few passes over the rows.

The loss is the mean of log(1 + exp(−margin)), with margin = ±(intercept + x·β) signed by the class. Each
pass yields its value and gradient. The Gram matrix, scaled to the rows' mean curvature and corrected by BFGS
updates, stands in for the Hessian, and block coordinate descent minimises each quadratic model.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from optimizer.arrays import Floats
from optimizer.linear import separation
from optimizer.linear.blocks import Step
from optimizer.linear.descent import Descent, Fit, Quadratic, Status
from optimizer.linear.penalty import Penalty

_PASSES = 300
_MEMORY = 60  # The number of past passes whose BFGS updates are kept.
_CERTAIN = 7.0  # Above this margin, a row's own class has a probability of over 0.999.


def weights(margins: Floats) -> Floats:
    """Each row's derivative of the loss by its margin."""
    return -np.exp(-np.logaddexp(0, margins))


@dataclass(frozen=True)
class Pass:
    """A request for the `Measurement` at a point: the intercept, then the coefficients."""

    point: Floats
    on_the_path: bool = True
    """False where it only tests a direction, and says nothing about convergence."""


@dataclass(frozen=True)
class Measurement:
    loss: float
    gradient: Floats
    curvature: float
    """The mean second derivative over the rows."""
    loss_noise: float
    """The standard deviation that rounding the margins gives the loss."""
    step_noise: float
    """The predicted decrease of a Newton step that rounding alone would cause."""
    separated: bool
    lowest_margin: float = 0.0
    highest_margin: float = 0.0

    @classmethod
    def of(cls, margins: Floats, counts: Floats, gradient: Floats, variance: float) -> "Measurement":
        """From a histogram of margins that were rounded with the given variance."""
        rows, slopes = counts.sum(), weights(margins)
        curvatures = np.maximum(-slopes * (1 + slopes), 1e-12)
        return cls(
            loss=float(counts @ np.logaddexp(0, -margins) / rows),
            gradient=gradient,
            curvature=float(counts @ curvatures / rows),
            loss_noise=float(np.sqrt(variance * (counts @ slopes**2)) / rows),
            step_noise=variance * (counts @ curvatures**2) / (counts @ curvatures) * len(gradient) / rows / 2,
            separated=bool(margins.min() > 4 * variance**0.5),
            lowest_margin=float(margins.min()),
            highest_margin=float(margins.max()),
        )


def logistic(
    gram: Floats,
    with_target: Floats,
    share: float,
    penalty: Penalty,
    blocks: Sequence[slice],
    start: Floats | None = None,
    tolerance: float = 0.0,
) -> Generator[Step | Pass, Any, Fit]:
    """Fit standardised columns to a class that holds `share` of the rows.

    `with_target` is each column's correlation with the class. It gives the first gradient without a pass.
    The fit ends early, with one last step, once that step's predicted decrease is below `tolerance`.
    """
    variance = share * (1 - share)
    point = np.append(np.log(share / (1 - share)), np.zeros(len(gram)))
    entropy = -share * np.log(share) - (1 - share) * np.log1p(-share)
    current = Measurement(entropy, np.append(0, -with_target * variance**0.5), variance, 0, 1e-30, False)
    descent = Descent(blocks)
    secants: list[tuple[Floats, Floats]] = []
    decreases: list[float] = []
    step_size = 1.0
    if start is None:
        step = yield from _newton_step(descent, _hessian(gram, variance, []), current, point, penalty)
        start = _discriminant(point, step, with_target, share)
    if (proposed := (yield Pass(start))).loss + penalty.change(point[1:], start[1:]) < current.loss:
        point, current = start, proposed
    for _ in range(_PASSES):
        if current.separated and penalty == Penalty():
            return Fit(point[0], point[1:], Status.SEPARABLE)
        hessian = _hessian(gram, current.curvature, secants[-_MEMORY:])
        step = yield from _newton_step(descent, hessian, current, point, penalty)
        decrease = -float(current.gradient @ step + step @ hessian @ step / 2)
        decrease -= penalty.change(point[1:], (point + step)[1:])
        decreases.append(decrease / current.step_noise)
        if _has_converged(decreases) or (tolerance and decrease < tolerance):
            point = point + step
            suspect = penalty == Penalty() and not tolerance and current.highest_margin > _CERTAIN
            endless = (yield from _endless_direction(point, hessian, gram)) if suspect else None
            return Fit(point[0], point[1:], Status.CONVERGED, endless=endless)

        trial = point + step_size * step
        proposed = yield Pass(trial)
        secants.append((trial - point, proposed.gradient - current.gradient))
        rise = proposed.loss - current.loss + penalty.change(point[1:], trial[1:])
        if rise > 4 * (current.loss_noise + proposed.loss_noise) and not (proposed.separated and penalty == Penalty()):
            step_size /= 4
        else:
            point, current, step_size = trial, proposed, min(1.0, 4 * step_size)
    return Fit(point[0], point[1:], Status.UNFINISHED)


def _endless_direction(point: Floats, hessian: Floats, gram: Floats) -> Generator[Pass, Measurement, Floats | None]:
    """A direction that raises some rows' margins and lowers none, so that the loss falls along it for ever."""
    if not (direction := separation.flat_part(point, hessian, gram)).any():
        return None
    along = yield Pass(direction, on_the_path=False)
    return direction if along.highest_margin > _CERTAIN and along.lowest_margin > -_CERTAIN / 50 else None


def _discriminant(point: Floats, step: Floats, with_target: Floats, share: float) -> Floats:
    """A starting point from linear discriminant analysis: the least-squares solution, divided by 1 − R²."""
    spread = (share * (1 - share)) ** 0.5
    coefficients = step[1:] / max(1 - spread * step[1:] @ with_target, 0.25)
    return np.append(
        point[0] - np.clip(coefficients @ with_target * (1 - 2 * share) / (2 * spread), -2, 2), coefficients
    )


def _has_converged(decreases: Sequence[float]) -> bool:
    """Whether the predicted decreases, in multiples of the rounding noise, have become negligible.

    One small step is not enough: it can come from an overestimated curvature, which the next update corrects.
    """
    far_below = len(decreases) >= 2 and max(decreases[-2:]) < 1 / 4
    return far_below or sum(decrease < 2 for decrease in decreases) >= 8


def _hessian(gram: Floats, curvature: float, secants: Sequence[tuple[Floats, Floats]]) -> Floats:
    hessian = curvature * np.pad(gram, (1, 0))
    hessian[0, 0] = curvature
    for step, change in secants:
        expected = hessian @ step
        curvature_along, found = step @ expected, step @ change
        if curvature_along <= 0:
            continue
        # Powell's damping keeps the matrix positive definite when rounding spoils a short secant.
        if found < curvature_along / 5:
            change = expected + (change - expected) * 0.8 * curvature_along / (curvature_along - found)
        pair = np.stack([change, expected])
        hessian += pair.T / [step @ change, -curvature_along] @ pair
    return hessian


def _newton_step(
    descent: Descent, hessian: Floats, current: Measurement, point: Floats, penalty: Penalty
) -> Generator[Step, Floats, Floats]:
    """Minimise the quadratic model. The free intercept is eliminated first, so only site blocks remain."""
    coupling, start = hessian[0, 1:] / hessian[0, 0], point[1:]
    reduced = hessian[1:, 1:] - np.outer(coupling, hessian[0, 1:])
    gradient = current.gradient[1:] - coupling * current.gradient[0]
    problem = Quadratic(reduced, reduced @ start - gradient, penalty, current.curvature)
    end = yield from descent.minimise(problem, start, max(problem.violation(start) / 100, 1e-7))
    return np.append(-current.gradient[0] / hessian[0, 0] - coupling @ (end - start), end - start)
