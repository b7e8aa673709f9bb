"""Solves a knapsack: price it, enumerate the few changes that are in doubt, and leave a hard core to HiGHS."""

import heapq
import itertools
import time
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from optimizer.arrays import Indices
from optimizer.knapsack.core import Core, Standing
from optimizer.knapsack.enumeration import enumerate_changes, steps_to_settle
from optimizer.knapsack.problem import Knapsack
from optimizer.knapsack.relaxation import relax

# Enumeration's budget grows with the catalog, as HiGHS's time does.
_STEPS_PER_ROW = 40_000
_FEWEST_STEPS, _MOST_STEPS = 2_000_000, 200_000_000
_PERSISTENCE = 40  # Times as many, once it is sure to get there.
_FIRST_CORE = 200
_ROWS_FOR_A_SPLIT, _MOST_FEES, _MOST_PARTS = 30, 12, 200


@dataclass(frozen=True)
class Solution:
    rows: Indices | None
    """None if no set fits or, unless `settled`, if none was found."""
    settled: bool
    """Whether the gap is within the one asked for."""
    gap: float = 0.0
    """Proven: no set that fits gains more than this share above the one found."""


def solve(
    knapsack: Knapsack, gap: float = 0.0, seconds: float = np.inf, start: Indices | None = None, quick: bool = False
) -> Solution:
    """`start` is a set to beat. A `quick` solve stops where HiGHS would take over."""
    deadline = time.monotonic() + seconds
    if (relaxation := relax(knapsack)) is None:
        return Solution(None, settled=True)
    standing = Standing(knapsack, relaxation, gap, start if start is not None and knapsack.fits(start) else None)
    if not (_has_few_shared_fees(knapsack) and _split(standing, gap, deadline, quick)):
        _settle(standing, deadline, quick)
    if not standing.settled:
        standing.offer(knapsack.greedy(knapsack.ratios()))
    above = standing.ceiling - standing.gain
    proven = float(min(Fraction(above, abs(standing.gain) or above or 1), Fraction(1e300)))
    return Solution(standing.rows, standing.settled, max(proven, 0.0))


def _has_few_shared_fees(knapsack: Knapsack) -> bool:
    fees = len(np.unique(knapsack.requires[:, 1]))
    return 0 < fees <= _MOST_FEES and len(knapsack.requires) >= _ROWS_FOR_A_SPLIT


def _split(whole: Standing, gap: float, deadline: float, quick: bool) -> bool:
    """Decide the fees one by one, most promising part first. False if that takes too many parts.

    The linear program pays a fraction of a fee for a fraction of all that needs it, so its prices prove little.
    """
    order, ceilings = itertools.count(), [whole.gain]
    parts = [(-whole.ceiling, next(order), whole)]
    while parts and -parts[0][0] >= whole.wanted and time.monotonic() < deadline:
        if next(order) > 3 * _MOST_PARTS:
            return False
        part = heapq.heappop(parts)[2]
        if len(fees := np.unique(part.knapsack.requires[:, 1])):
            fee = int(fees[abs(part.relaxation.had[fees] - 0.5).argmin()])
            for knapsack in (part.knapsack.deciding(fee, had) for had in (True, False)):
                if relaxation := relax(knapsack):
                    smaller = Standing(knapsack, relaxation, gap, whole.rows)
                    heapq.heappush(parts, (-smaller.ceiling, next(order), smaller))
        else:
            _settle(part := Standing(part.knapsack, part.relaxation, gap, whole.rows), deadline, quick)
            whole.offer(part.rows)
            ceilings.append(part.ceiling)
    whole.cap(max(ceilings + [-entry[0] for entry in parts]))
    return True


def _settle(standing: Standing, deadline: float, quick: bool) -> None:
    knapsack = standing.knapsack
    steps = int(np.clip(_STEPS_PER_ROW * len(knapsack.features), _FEWEST_STEPS, _MOST_STEPS))
    # Changes that break `requires` often lose nothing, and so are never ruled out.
    enumerate_changes(standing, steps if len(knapsack.requires) < _ROWS_FOR_A_SPLIT else _FEWEST_STEPS, deadline)
    if not standing.settled and not quick and time.monotonic() < deadline:
        standing.offer(knapsack.greedy(knapsack.ratios()))
        if (needed := steps_to_settle(standing)) < _PERSISTENCE * steps:
            enumerate_changes(standing, int(2 * needed), deadline)
        _finish(standing, deadline)


def _finish(standing: Standing, deadline: float) -> None:
    if standing.settled:
        return
    from optimizer.knapsack.program import solve_core  # CVXPY is slow to import.

    # A good set from a small core shrinks the one that must be settled.
    if standing.open_changes > 2 * _FIRST_CORE:
        solve_core(standing, Core(standing, _FIRST_CORE), deadline, rough=True)
    if not standing.settled:
        core = Core(standing, standing.open_changes)
        if core.size:
            solve_core(standing, core, deadline, rough=False)
        else:
            core.cap(standing.wanted - 1)
