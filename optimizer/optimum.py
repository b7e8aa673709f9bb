"""Solves a knapsack: price it, enumerate the few changes that are in doubt, and leave a hard core to HiGHS."""

import time
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from optimizer.arrays import Indices
from optimizer.core import Core, Standing
from optimizer.enumeration import enumerate_changes
from optimizer.knapsack import Knapsack
from optimizer.relaxation import relax

# Enumeration gets about a tenth of the time that HiGHS would need.
_STEPS_PER_ROW = 40_000
_FEWEST_STEPS, _MOST_STEPS = 2_000_000, 200_000_000
_FIRST_CORE = 200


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
    standing = Standing(knapsack, relaxation, gap)
    standing.offer(start)
    steps = int(np.clip(_STEPS_PER_ROW * len(knapsack.features), _FEWEST_STEPS, _MOST_STEPS))
    enumerate_changes(standing, steps, deadline)
    if not standing.settled:
        standing.offer(knapsack.greedy(knapsack.ratios()))
    if not standing.settled and not quick and time.monotonic() < deadline:
        _finish(standing, deadline)
    above = standing.ceiling - standing.gain
    proven = float(min(Fraction(above, abs(standing.gain) or above or 1), Fraction(1e300)))
    return Solution(standing.rows, standing.settled, max(proven, 0.0))


def _finish(standing: Standing, deadline: float) -> None:
    from optimizer.program import solve_core  # CVXPY is slow to import.

    # A good set from a small core shrinks the one that must be settled.
    if standing.open_changes > 2 * _FIRST_CORE:
        solve_core(standing, Core(standing, _FIRST_CORE), deadline, rough=True)
    if not standing.settled:
        core = Core(standing, standing.open_changes)
        if core.size:
            solve_core(standing, core, deadline, rough=False)
        else:
            core.cap(standing.wanted - 1)
