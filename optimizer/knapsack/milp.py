"""Solves a core problem with CVXPY and HiGHS, in such a way that their tolerances cannot change the answer.

Each constraint reaches the solver with small integer coefficients. At first it has only the leading bits, which relaxes
it. If a solution then violates the true constraint, that is added exactly, digit by digit.

The objective is approximate, so a second solve looks for another set that is about as good. If there is one, later
solves require, as an exact constraint, a gain of at least one unit more than the incumbent's.
"""

import math
import time
import warnings
from fractions import Fraction

import cvxpy as cp
import numpy as np
from scipy import sparse

from optimizer.knapsack.amounts import BigIntegers
from optimizer.knapsack.core import CoreProblem, Incumbent, drop_low_bits
from optimizer.knapsack.relaxation import NONE

_LEADING_BITS = 22
_DIGIT_BITS = 14
_HEURISTIC_NODES = 1000
_TOLERANCE = 1e-6  # As a share of the largest gain. The error in the solver's bound is far smaller.


def solve_core(incumbent: Incumbent, core: CoreProblem, deadline: float, heuristic: bool) -> None:
    """Improve the incumbent until no set in the core can reach the cutoff. With `heuristic`, stop at a good set."""
    take = cp.Variable(core.size, boolean=True)
    constraints = _structural_constraints(incumbent, core, take)
    room = core.room(0)
    for k in range(1, len(room)):
        leading, most = drop_low_bits(core.uses[k], room[k], _LEADING_BITS)
        constraints.append(leading.astype(float) @ take <= most)
    largest = abs(core.uses[0]).max()
    extreme = Fraction(2 * largest * core.size + 1)
    unit = max(Fraction(largest, 1 << _LEADING_BITS), Fraction(1))
    tolerance = Fraction(1, 10) if unit == 1 else largest * Fraction(_TOLERANCE)
    objective = cp.Minimize((core.uses[0] / unit).astype(float) @ take)

    target, made_exact, near_ties = incumbent.cutoff, set[int](), -1
    while (seconds := deadline - time.monotonic()) > 0:
        gain_constraints = _exact_constraints(core.uses[0], core.room(target)[0], take) if near_ties > 0 else []
        problem = cp.Problem(objective, constraints + gain_constraints)
        slack, objective_bound = incumbent.cutoff - incumbent.gain - 1, core.room(target)[0] + 3 * tolerance
        options = {
            "mip_abs_gap": 0.9 * float(min(Fraction(slack), extreme) / unit),
            "objective_bound": float(max(-extreme, min(objective_bound, extreme)) / unit),
            "mip_max_nodes": _HEURISTIC_NODES if heuristic else 2**31 - 1,
        }
        with warnings.catch_warnings(action="ignore"):  # CVXPY warns when it stops at a limit, which the gap reports.
            problem.solve(
                solver=cp.HIGHS, mip_rel_gap=0.0, mip_feasibility_tolerance=1e-8, time_limit=seconds, **options
            )
        report, before = problem.solver_stats.extra_stats, incumbent.gain
        if problem.status in cp.settings.INF_OR_UNB:
            core.tighten_bound(target - 1)
            if target == incumbent.cutoff:
                return
            target = incumbent.cutoff
            continue
        found = np.isfinite(report.objective_function_value)
        if found:
            core.consider(np.flatnonzero(taken := take.value > 0.5))
        if np.isfinite(report.mip_dual_bound):
            core.tighten_bound(
                max(core.base_gain + math.floor(tolerance - Fraction(report.mip_dual_bound) * unit), target - 1)
            )
        if not found or incumbent.solved:
            return
        constraints.append((2 * taken - 1) @ take <= taken.sum() - 1)  # A no-good cut, which excludes this set.
        violated = {k for k in range(1, len(room)) if core.uses[k, taken].sum() > room[k]} - made_exact
        constraints += [row for k in violated for row in _exact_constraints(core.uses[k], room[k], take)]
        made_exact |= violated
        if heuristic and not violated:
            return
        if not violated:
            near_ties += 1
        # If gains differ by less than the solver can see, ask for twice the last improvement, not for one unit.
        target = incumbent.cutoff + (2 * (incumbent.gain - before) if near_ties > 1 else 0)


def _structural_constraints(incumbent: Incumbent, core: CoreProblem, take: cp.Variable) -> list[cp.Constraint]:
    """Return the constraints that allow one change for each feature, and those of `requires`."""
    knapsack, changes = incumbent.knapsack, np.arange(core.size)
    rows, signs = np.append(core.rows, core.replaced), np.repeat([1.0, -1.0], core.size)
    entries = signs[rows != NONE], (rows[rows != NONE], np.tile(changes, 2)[rows != NONE])
    effects = knapsack.precedence @ sparse.csr_array(entries, (len(knapsack.features), core.size))
    left = -knapsack.precedence[:, incumbent.base].sum(axis=1)
    can_bind = np.flatnonzero(effects.maximum(0).sum(axis=1) > left)
    groups = sparse.csr_array((np.ones(core.size), (np.unique(core.features, return_inverse=True)[1], changes)))
    return [sparse.vstack([groups, effects[can_bind]]) @ take <= np.append(np.ones(groups.shape[0]), left[can_bind])]


def _exact_constraints(uses: BigIntegers, room: int, take: cp.Variable) -> list[cp.Constraint]:
    """Express uses·take ≤ room as in long addition: one constraint for each digit, with an integer carry."""
    base, rows, carried = 1 << _DIGIT_BITS, [], 0
    while abs(uses).max() > base:
        carry = cp.Variable(integer=True, bounds=[0, len(uses) + 1])
        rows.append((uses % base).astype(float) @ take + carried - base * carry <= room % base)
        uses, room, carried = uses // base, room // base, carry
    return [*rows, uses.astype(float) @ take + carried <= drop_low_bits(uses, room, _LEADING_BITS)[1]]
