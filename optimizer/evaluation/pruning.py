"""Which model sizes to try, and which one to keep."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from optimizer.arrays import Floats, Indices
from optimizer.evaluation.metrics import Metrics


def sizes(largest: int, smallest: int = 1) -> list[int]:
    """Every size up to 10, then steps of about a fifth, ending at `largest`."""
    ladder = [smallest]
    while ladder[-1] < largest:
        ladder.append(min(largest, ladder[-1] + max(1, ladder[-1] // 5)))
    return ladder


def thinner(size: int, smallest: int) -> list[int]:
    """Up to eight sizes below `size`, down to a third of it."""
    ladder = np.linspace(max(size // 3, smallest), size - 1, 8).round().astype(int)
    return np.unique(ladder).tolist() if size > smallest else []


def as_good(model: Metrics, rival: Metrics) -> bool:
    """Within a quarter of a standard error."""
    return merit_of(model) >= merit_of(rival) - rival["standard_error"] / 4


def merit_of(metrics: Metrics) -> float:
    return metrics["auc"] if "auc" in metrics else -metrics["rmse"]


def weakest_first(gram: Floats, coefficients: Floats, groups: Sequence[Indices], fixed: int) -> list[int]:
    """Backward elimination on a quadratic model of the loss: the groups after the first `fixed`, as they would go.

    With C the inverse of `gram`, dropping the columns g and refitting costs β_gᵀ(C_gg)⁻¹β_g.
    `coefficients` has a column for each target.
    """
    inverse, left, order = np.linalg.inv(gram), list(range(fixed, len(groups))), []
    while left:
        moves = [np.linalg.solve(inverse[np.ix_(groups[k], groups[k])], coefficients[groups[k]]) for k in left]
        rises = [float((coefficients[groups[k]] * move).sum()) for k, move in zip(left, moves, strict=True)]
        weakest = len(left) - 1 - int(np.argmin(rises[::-1]))  # Of equals, the lowest-ranked goes first.
        gone = groups[left[weakest]]
        coefficients = coefficients - inverse[:, gone] @ moves[weakest]
        inverse = inverse - inverse[:, gone] @ np.linalg.solve(inverse[np.ix_(gone, gone)], inverse[gone])
        order.append(left.pop(weakest))
    return order


def smallest_adequate(curve: Sequence[Metrics]) -> int:
    """The position of the first model within one standard error of the best."""
    merits = [*map(merit_of, curve)]
    bar = max(merits) - curve[merits.index(max(merits))]["standard_error"]
    return next(position for position, merit in enumerate(merits) if merit >= bar)


def evidence(model: Metrics, rival: Metrics, rows: float) -> float:
    """The log of the likelihood ratio on held-out rows. If the rival is right, chance beats x once in eˣ times."""
    if "log_loss" in model:
        return rows * (rival["log_loss"] - model["log_loss"])
    return rows * (math.log(max(rival["rmse"], 1e-300)) - math.log(max(model["rmse"], 1e-300)))


def beyond_chance(correlation: float, rows: float, tries: int, level: float) -> bool:
    """Whether the highest of so many correlations is above what noise reaches with probability `level`."""
    return abs(correlation) * rows**0.5 > -NormalDist().inv_cdf(level / 2 / tries)


def auc_beyond_chance(auc: float, shares: Sequence[float], rows: float) -> bool:
    """By four of Mann and Whitney's standard errors. `shares` has each target's share of the rows."""
    return auc - 0.5 > 4 * sum(1 / (12 * rows * share * (1 - share)) for share in shares) ** 0.5 / len(shares)


def overwhelming(bits: float, rows: float, corrected: bool) -> bool:
    """Whether mutual information is more than noise gives even in a table of 250 by 16 bins."""
    return 2 * rows * math.log(2) * bits > (1000 if corrected else 5000)
