"""Settles a core with CVXPY and HiGHS, in such a way that their tolerances cannot change the answer.

A constraint reaches the solver as small whole numbers: first its leading digit, which lets too much through, and
all its digits if that matters. The objective is approximate, so a last program asks for one unit more, and must fail.
"""

import math
import time
import warnings
from fractions import Fraction

import cvxpy as cp
import numpy as np
from scipy import sparse

from optimizer.amounts import Wholes
from optimizer.core import Core, Standing, shortened
from optimizer.relaxation import NONE

_LEADING_BITS = 22
_DIGIT_BITS = 14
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
    unit = max(Fraction(largest, 1 << _LEADING_BITS), Fraction(1))
    doubt = Fraction(1, 10) if unit == 1 else largest * Fraction(_DOUBT)
    objective = cp.Minimize((core.uses[0] / unit).astype(float) @ take)

    target: int | None = None
    spelled_out = set[int]()
    while (seconds := deadline - time.monotonic()) > 0:
        demand = [] if target is None else _exactly(core.uses[0], core.room(target)[0], take)
        problem = cp.Problem(objective, constraints + demand)
        slack = min(standing.wanted - standing.gain - 1, largest * core.size) / unit
        limits = {"mip_abs_gap": 0.9 * float(slack), "time_limit": seconds} | ({"mip_max_nodes": 1000} if rough else {})
        with warnings.catch_warnings(action="ignore"):  # A limit is reported through the gap.
            problem.solve(solver=cp.HIGHS, mip_rel_gap=0.0, mip_feasibility_tolerance=1e-8, **limits)
        if problem.status in cp.settings.INF_OR_UNB:
            core.cap(standing.gain if target is None else target - 1)
            if target in (None, standing.wanted):
                return
            target = standing.wanted
            continue
        report, before = problem.solver_stats.extra_stats, standing.gain
        if np.isfinite(report.mip_dual_bound):
            ceiling = core.base_gain + math.floor(doubt - Fraction(report.mip_dual_bound) * unit)
            core.cap(ceiling if target is None else max(ceiling, target - 1))
        if not np.isfinite(report.objective_function_value):
            return
        taken = take.value > 0.5
        core.offer(np.flatnonzero(taken))
        if over := {k for k in range(1, len(room)) if core.uses[k, taken].sum() > room[k]} - spelled_out:
            constraints += [row for k in over for row in _exactly(core.uses[k], room[k], take)]
            spelled_out |= over
            continue
        if rough or standing.settled:
            return
        if target is not None and standing.gain == before:  # It slipped through after all.
            constraints.append((2 * taken - 1) @ take <= taken.sum() - 1)
        # Where gains differ by less than the solver can see, stride ahead rather than creep.
        target = standing.wanted + (0 if target is None else 2 * (standing.gain - before))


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
