"""Solves a knapsack to proven optimality.

The linear relaxation rules most changes out by their reduced costs. Branch and bound searches the core problem that
remains, and HiGHS takes over if that proves hard.
"""

import heapq
import itertools
import time
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from optimizer.arrays import Indices
from optimizer.knapsack.branch_and_bound import branch_and_bound, estimate_steps
from optimizer.knapsack.core import CoreProblem, Incumbent
from optimizer.knapsack.problem import Knapsack
from optimizer.knapsack.relaxation import relax

# The steps allowed to branch and bound grow with the catalog, as HiGHS's time does.
_STEPS_PER_ROW = 40_000
_FEWEST_STEPS, _MOST_STEPS = 2_000_000, 200_000_000
_EXTRA_STEPS_FACTOR = 40  # It may take this many times as many steps if the estimate says that it will finish.
_FIRST_CORE = 200
_ROWS_FOR_BRANCHING, _MOST_FEES, _MOST_BRANCHES = 30, 12, 200


@dataclass(frozen=True)
class Solution:
    rows: Indices | None
    """None if no set fits. If `solved` is false, None means only that no set was found."""
    solved: bool
    """Whether the proven gap is within the one that was asked for."""
    gap: float = 0.0
    """The proven optimality gap: no set that fits gains more than this share above the one found."""


def solve(
    knapsack: Knapsack, gap: float = 0.0, seconds: float = np.inf, start: Indices | None = None, quick: bool = False
) -> Solution:
    """Find the best set to within a relative `gap`, or the best that can be found in `seconds`.

    `start` is a set to beat. With `quick`, the solve stops where HiGHS would take over.
    """
    deadline = time.monotonic() + seconds
    if (relaxation := relax(knapsack)) is None:
        return Solution(None, solved=True)
    incumbent = Incumbent(knapsack, relaxation, gap, start if start is not None and knapsack.fits(start) else None)
    if not (_has_few_shared_fees(knapsack) and _branch_on_fees(incumbent, gap, deadline, quick)):
        _solve_branch(incumbent, deadline, quick)
    if not incumbent.solved:
        incumbent.consider(knapsack.greedy(knapsack.ratios()))
    distance = incumbent.upper_bound - incumbent.gain
    proven = float(min(Fraction(distance, abs(incumbent.gain) or distance or 1), Fraction(1e300)))
    return Solution(incumbent.rows, incumbent.solved, max(proven, 0.0))


def _has_few_shared_fees(knapsack: Knapsack) -> bool:
    fees = len(np.unique(knapsack.requires[:, 1]))
    return 0 < fees <= _MOST_FEES and len(knapsack.requires) >= _ROWS_FOR_BRANCHING


def _branch_on_fees(root: Incumbent, gap: float, deadline: float, quick: bool) -> bool:
    """Branch on each fee, taking the highest upper bound first. Return False if that needs too many branches.

    The linear relaxation can pay a fraction of a fee for a fraction of every row that requires it. So its bound is weak
    until the fees are fixed.
    """
    order, upper_bounds = itertools.count(), [root.gain]
    branches = [(-root.upper_bound, next(order), root)]
    while branches and -branches[0][0] >= root.cutoff and time.monotonic() < deadline:
        if next(order) > 3 * _MOST_BRANCHES:
            return False
        branch = heapq.heappop(branches)[2]
        if len(fees := np.unique(branch.knapsack.requires[:, 1])):
            fee = int(fees[abs(branch.relaxation.fractions[fees] - 0.5).argmin()])
            for knapsack in (branch.knapsack.branch_on(fee, included) for included in (True, False)):
                if relaxation := relax(knapsack):
                    child = Incumbent(knapsack, relaxation, gap, root.rows)
                    heapq.heappush(branches, (-child.upper_bound, next(order), child))
        else:
            branch = Incumbent(branch.knapsack, branch.relaxation, gap, root.rows)
            _solve_branch(branch, deadline, quick)
            root.consider(branch.rows)
            upper_bounds.append(branch.upper_bound)
    root.tighten_bound(max(upper_bounds + [-entry[0] for entry in branches]))
    return True


def _solve_branch(incumbent: Incumbent, deadline: float, quick: bool) -> None:
    knapsack = incumbent.knapsack
    steps = int(np.clip(_STEPS_PER_ROW * len(knapsack.features), _FEWEST_STEPS, _MOST_STEPS))
    # A change that violates `requires` often has a reduced cost of 0, so the bound never prunes it. With many such
    # constraints, branch and bound is unlikely to finish and gets few steps.
    branch_and_bound(incumbent, steps if len(knapsack.requires) < _ROWS_FOR_BRANCHING else _FEWEST_STEPS, deadline)
    if not incumbent.solved and not quick and time.monotonic() < deadline:
        incumbent.consider(knapsack.greedy(knapsack.ratios()))
        if (needed := estimate_steps(incumbent)) < _EXTRA_STEPS_FACTOR * steps:
            branch_and_bound(incumbent, int(2 * needed), deadline)
        _solve_with_highs(incumbent, deadline)


def _solve_with_highs(incumbent: Incumbent, deadline: float) -> None:
    if incumbent.solved:
        return
    from optimizer.knapsack.milp import solve_core  # CVXPY is slow to import.

    # A good incumbent from a small core shrinks the core that must be solved exactly.
    if incumbent.unfixed_changes > 2 * _FIRST_CORE:
        solve_core(incumbent, CoreProblem(incumbent, _FIRST_CORE), deadline, heuristic=True)
    if not incumbent.solved:
        core = CoreProblem(incumbent, incumbent.unfixed_changes)
        if core.size:
            solve_core(incumbent, core, deadline, heuristic=False)
        else:
            core.tighten_bound(incumbent.cutoff - 1)
