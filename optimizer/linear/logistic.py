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
_MEMORY = 60  # Passes.
_CERTAIN = 7.0  # A margin that leaves a row under a thousandth of doubt.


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
    """The fall in the loss that rounding alone makes a Newton step promise."""
    separated: bool
    lowest_margin: float = 0.0
    highest_margin: float = 0.0

    @classmethod
    def of(cls, margins: Floats, counts: Floats, gradient: Floats, variance: float) -> "Measurement":
        """From a histogram of margins that were rounded with the given variance."""
        rows, slopes = counts.sum(), weights(margins)
        bends = np.maximum(-slopes * (1 + slopes), 1e-12)
        return cls(
            loss=float(counts @ np.logaddexp(0, -margins) / rows),
            gradient=gradient,
            curvature=float(counts @ bends / rows),
            loss_noise=float(np.sqrt(variance * (counts @ slopes**2)) / rows),
            step_noise=variance * (counts @ bends**2) / (counts @ bends) * len(gradient) / rows / 2,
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
    The fit ends early, with one last step, once that step promises less than `tolerance`.
    """
    variance = share * (1 - share)
    point = np.append(np.log(share / (1 - share)), np.zeros(len(gram)))
    entropy = -share * np.log(share) - (1 - share) * np.log1p(-share)
    here = Measurement(entropy, np.append(0, -with_target * variance**0.5), variance, 0, 1e-30, False)
    descent = Descent(blocks)
    secants: list[tuple[Floats, Floats]] = []
    promises: list[float] = []
    reach = 1.0
    if start is None:
        step = yield from _newton_step(descent, _hessian(gram, variance, []), here, point, penalty)
        start = _discriminant(point, step, with_target, share)
    if (there := (yield Pass(start))).loss + penalty.change(point[1:], start[1:]) < here.loss:
        point, here = start, there
    for _ in range(_PASSES):
        if here.separated and penalty == Penalty():
            return Fit(point[0], point[1:], Status.SEPARABLE)
        hessian = _hessian(gram, here.curvature, secants[-_MEMORY:])
        step = yield from _newton_step(descent, hessian, here, point, penalty)
        promise = -float(here.gradient @ step + step @ hessian @ step / 2)
        promise -= penalty.change(point[1:], (point + step)[1:])
        promises.append(promise / here.step_noise)
        if _settled(promises) or (tolerance and promise < tolerance):
            point = point + step
            suspect = penalty == Penalty() and not tolerance and here.highest_margin > _CERTAIN
            endless = (yield from _endless_direction(point, hessian, gram)) if suspect else None
            return Fit(point[0], point[1:], Status.CONVERGED, endless=endless)

        trial = point + reach * step
        there = yield Pass(trial)
        secants.append((trial - point, there.gradient - here.gradient))
        rise = there.loss - here.loss + penalty.change(point[1:], trial[1:])
        if rise > 4 * (here.loss_noise + there.loss_noise) and not (there.separated and penalty == Penalty()):
            reach /= 4
        else:
            point, here, reach = trial, there, min(1.0, 4 * reach)
    return Fit(point[0], point[1:], Status.UNFINISHED)


def _endless_direction(point: Floats, hessian: Floats, gram: Floats) -> Generator[Pass, Measurement, Floats | None]:
    """A direction that raises some rows' margins and lowers none, so that the loss falls along it for ever."""
    if not (direction := separation.flat_part(point, hessian, gram)).any():
        return None
    along = yield Pass(direction, on_the_path=False)
    return direction if along.highest_margin > _CERTAIN and along.lowest_margin > -_CERTAIN / 50 else None


def _discriminant(point: Floats, step: Floats, with_target: Floats, share: float) -> Floats:
    """The first Newton step is least squares. Over 1 − R², it is the answer for Gaussian classes, and a fair start."""
    spread = (share * (1 - share)) ** 0.5
    coefficients = step[1:] / max(1 - spread * step[1:] @ with_target, 0.25)
    return np.append(
        point[0] - np.clip(coefficients @ with_target * (1 - 2 * share) / (2 * spread), -2, 2), coefficients
    )


def _settled(promises: Sequence[float]) -> bool:
    """Whether the steps, in multiples of the noise, have stopped paying.

    One small step is not enough: it can come from an overrated curvature, which the next update corrects.
    """
    far_below = len(promises) >= 2 and max(promises[-2:]) < 1 / 4
    return far_below or sum(promise < 2 for promise in promises) >= 8


def _hessian(gram: Floats, curvature: float, secants: Sequence[tuple[Floats, Floats]]) -> Floats:
    hessian = curvature * np.pad(gram, (1, 0))
    hessian[0, 0] = curvature
    for step, change in secants:
        expected = hessian @ step
        bend, found = step @ expected, step @ change
        if bend <= 0:
            continue
        # Powell's damping keeps the matrix positive definite when rounding spoils a short secant.
        if found < bend / 5:
            change = expected + (change - expected) * 0.8 * bend / (bend - found)
        pair = np.stack([change, expected])
        hessian += pair.T / [step @ change, -bend] @ pair
    return hessian


def _newton_step(
    descent: Descent, hessian: Floats, here: Measurement, point: Floats, penalty: Penalty
) -> Generator[Step, Floats, Floats]:
    """Minimise the quadratic model. The free intercept is eliminated first, so only site blocks remain."""
    coupling, start = hessian[0, 1:] / hessian[0, 0], point[1:]
    reduced = hessian[1:, 1:] - np.outer(coupling, hessian[0, 1:])
    gradient = here.gradient[1:] - coupling * here.gradient[0]
    problem = Quadratic(reduced, reduced @ start - gradient, penalty, here.curvature)
    end = yield from descent.minimise(problem, start, max(problem.violation(start) / 100, 1e-7))
    return np.append(-here.gradient[0] / hessian[0, 0] - coupling @ (end - start), end - start)
