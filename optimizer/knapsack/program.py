"""Settles a core with CVXPY and HiGHS, in such a way that their tolerances cannot change the answer.

A constraint reaches the solver as small whole numbers: first its leading digit, which lets too much through, and
all its digits if that matters. The objective is approximate, so a second program looks for another set about as good.
If there is one, the next ones ask, in all its digits, for one unit more.
"""

import math
import time
import warnings
from fractions import Fraction

import cvxpy as cp
import numpy as np
from scipy import sparse

from optimizer.knapsack.amounts import Wholes
from optimizer.knapsack.core import Core, Standing, shortened
from optimizer.knapsack.relaxation import NONE

_LEADING_BITS = 22
_DIGIT_BITS = 14
_ROUGH_NODES = 1000
_DOUBT = 1e-6  # Of the largest gain: far more than the solver's bound can be off by.


def solve_core(standing: Standing, core: Core, deadline: float, rough: bool) -> None:
    """Improve the standing until the core holds nothing that is wanted. If `rough`, stop at the first good set."""
    take = cp.Variable(core.size, boolean=True)
    constraints = _structure(standing, core, take)
    room = core.room(0)
    for k in range(1, len(room)):
        leading, most = shortened(core.uses[k], room[k], _LEADING_BITS)
        constraints.append(leading.astype(float) @ take <= most)
    largest = abs(core.uses[0]).max()
    reach = Fraction(2 * largest * core.size + 1)
    unit = max(Fraction(largest, 1 << _LEADING_BITS), Fraction(1))
    doubt = Fraction(1, 10) if unit == 1 else largest * Fraction(_DOUBT)
    objective = cp.Minimize((core.uses[0] / unit).astype(float) @ take)

    target, spelled_out, near_ties = standing.wanted, set[int](), -1
    while (seconds := deadline - time.monotonic()) > 0:
        demand = _exactly(core.uses[0], core.room(target)[0], take) if near_ties > 0 else []
        problem = cp.Problem(objective, constraints + demand)
        slack, cutoff = standing.wanted - standing.gain - 1, core.room(target)[0] + 3 * doubt
        options = {
            "mip_abs_gap": 0.9 * float(min(Fraction(slack), reach) / unit),
            "objective_bound": float(max(-reach, min(cutoff, reach)) / unit),
            "mip_max_nodes": _ROUGH_NODES if rough else 2**31 - 1,
        }
        with warnings.catch_warnings(action="ignore"):  # A limit is reported through the gap.
            problem.solve(
                solver=cp.HIGHS, mip_rel_gap=0.0, mip_feasibility_tolerance=1e-8, time_limit=seconds, **options
            )
        report, before = problem.solver_stats.extra_stats, standing.gain
        if problem.status in cp.settings.INF_OR_UNB:
            core.cap(target - 1)
            if target == standing.wanted:
                return
            target = standing.wanted
            continue
        found = np.isfinite(report.objective_function_value)
        if found:
            core.offer(np.flatnonzero(taken := take.value > 0.5))
        if np.isfinite(report.mip_dual_bound):
            core.cap(max(core.base_gain + math.floor(doubt - Fraction(report.mip_dual_bound) * unit), target - 1))
        if not found or standing.settled:
            return
        constraints.append((2 * taken - 1) @ take <= taken.sum() - 1)  # Any other set.
        over = {k for k in range(1, len(room)) if core.uses[k, taken].sum() > room[k]} - spelled_out
        constraints += [row for k in over for row in _exactly(core.uses[k], room[k], take)]
        spelled_out |= over
        if rough and not over:
            return
        near_ties += not over
        # Where gains differ by less than the solver can see, stride ahead rather than creep.
        target = standing.wanted + (2 * (standing.gain - before) if near_ties > 1 else 0)


def _structure(standing: Standing, core: Core, take: cp.Variable) -> list[cp.Constraint]:
    """One change for each feature, and `requires`."""
    knapsack, changes = standing.knapsack, np.arange(core.size)
    rows, signs = np.append(core.rows, core.replaced), np.repeat([1.0, -1.0], core.size)
    entries = signs[rows != NONE], (rows[rows != NONE], np.tile(changes, 2)[rows != NONE])
    effects = knapsack.dependence @ sparse.csr_array(entries, (len(knapsack.features), core.size))
    left = -knapsack.dependence[:, standing.base].sum(axis=1)
    live = np.flatnonzero(effects.maximum(0).sum(axis=1) > left)
    groups = sparse.csr_array((np.ones(core.size), (np.unique(core.features, return_inverse=True)[1], changes)))
    return [sparse.vstack([groups, effects[live]]) @ take <= np.append(np.ones(groups.shape[0]), left[live])]


def _exactly(uses: Wholes, room: int, take: cp.Variable) -> list[cp.Constraint]:
    """uses·take ≤ room as in long addition: a row for each digit, and a whole number carried to the next."""
    base, rows, carried = 1 << _DIGIT_BITS, [], 0
    while abs(uses).max() > base:
        carry = cp.Variable(integer=True, bounds=[0, len(uses) + 1])
        rows.append((uses % base).astype(float) @ take + carried - base * carry <= room % base)
        uses, room, carried = uses // base, room // base, carry
    return [*rows, uses.astype(float) @ take + carried <= shortened(uses, room, _LEADING_BITS)[1]]
