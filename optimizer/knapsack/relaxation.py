"""The Lagrangian relaxation of a knapsack, which gives an upper bound and reduced costs.

Give each constraint a dual price of 0 or more, and let each feature take its row of highest gain less priced cost, or
no row. That is the base solution. Its value plus the priced capacities is an upper bound on the gain.

Every set is the base solution with some changes, where a change gives one feature another row, or none. Each change has
a reduced cost of 0 or more, and a set that fits gains at most the bound less the reduced costs of its changes. The
duals of the linear program give the tightest bound, but the bound holds however inaccurate they are.
"""

import os
from dataclasses import dataclass

import highspy
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from optimizer.arrays import Floats, Indices
from optimizer.knapsack.problem import Knapsack

NONE = -1
"""The row of a feature that is left out."""

_ROUNDING = 2.0**-44  # Hundreds of times the relative error of a pairwise sum.
_ROWS_FOR_SIMPLEX = 10_000

# HiGHS keeps a thread pool for each thread that has called it. A forked child would inherit the pool without its
# threads, and wait for them for ever.
os.register_at_fork(before=lambda: highspy.Highs.resetGlobalScheduler(True))


@dataclass(frozen=True)
class Relaxation:
    """The bound, the base solution and the changes, in the units of `gains.scaled`.

    `features`, `rows` and `reduced_costs` describe the changes, in order of rising reduced cost.
    """

    bound: float
    """The upper bound on the gain, with a margin that covers every rounding error."""
    duals: Floats
    """The dual price of each resource."""
    fractions: Floats
    """The fraction of each feature that the linear program takes."""
    base: Indices
    """Each feature's row in the base solution, or `NONE`."""
    features: Indices
    rows: Indices
    reduced_costs: Floats


def relax(knapsack: Knapsack) -> Relaxation | None:
    """Compute the relaxation. Return None if a required feature has no row that it could take."""
    gains, count = knapsack.gains.scaled, knapsack.membership.shape[0]
    required = np.isin(np.arange(count), list(knapsack.required))
    needed = required | np.isin(np.arange(count), knapsack.requires[:, 1])
    helps = [knapsack.gains.integers > 0, needed[knapsack.features], *(costs.integers < 0 for costs in knapsack.costs)]
    useful = knapsack.affordable & np.any(helps, axis=0)
    if not (knapsack.membership @ useful)[required].all():
        return None

    costs = np.reshape([each.scaled for each in knapsack.costs], (-1, len(gains)))
    priced = sparse.vstack([sparse.csr_array(costs), knapsack.precedence], "csr")
    limits = np.zeros(priced.shape[0])
    limits[: len(costs)] = [limit / each.largest for each, limit in zip(knapsack.costs, knapsack.limits, strict=True)]
    taken, duals = _linear_program(knapsack, useful, required, priced, limits)

    rows = np.append(np.flatnonzero(useful), np.full(np.count_nonzero(~required), NONE))
    features = np.append(knapsack.features[useful], np.flatnonzero(~required))
    values, magnitudes = (
        np.append(each, 0)[rows] for each in (gains - duals @ priced, abs(gains) + duals @ abs(priced))
    )
    # Among rows of equal value, the base solution takes the cheapest.
    order = np.lexsort((np.append(costs.sum(axis=0), -np.inf)[rows], -values, features))
    best = order[np.unique(features[order], return_index=True)[1]]
    reduced_costs = values[best][features] - values
    changes = np.delete(np.arange(len(rows)), best)
    changes = changes[np.argsort(reduced_costs[changes], kind="stable")]
    bound = values[best].sum() + duals @ limits + _ROUNDING * (magnitudes.sum() + duals @ abs(limits))
    fractions = np.bincount(knapsack.features[useful], taken, count).astype(float)
    return Relaxation(
        bound, duals[: len(costs)], fractions, rows[best], features[changes], rows[changes], reduced_costs[changes]
    )


def _linear_program(
    knapsack: Knapsack, useful: NDArray[np.bool_], required: NDArray[np.bool_], priced: sparse.csr_array, limits: Floats
) -> tuple[Floats, Floats]:
    """Return the fraction of each useful row that is taken, and each constraint's dual. Both are 0 if it fails."""
    grouped = np.flatnonzero(required | (knapsack.membership @ useful > 1))
    matrix = sparse.vstack([priced, knapsack.membership[grouped]], "csr")[:, useful]
    lower = np.append(np.full(len(limits), -np.inf), np.where(required[grouped], 1, -np.inf))
    size = matrix.shape[1]
    solver = highspy.Highs()
    solver.silent()
    solver.setOptionValue("presolve", "off")
    solver.setOptionValue("solver", "simplex" if size < _ROWS_FOR_SIMPLEX else "ipm")
    solver.addVars(size, np.zeros(size), np.ones(size))
    solver.changeColsCost(size, np.arange(size, dtype=np.int32), -knapsack.gains.scaled[useful])
    upper = np.append(limits, np.ones(len(grouped)))
    solver.addRows(len(upper), lower, upper, matrix.nnz, matrix.indptr, matrix.indices, matrix.data)
    solver.run()
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return np.zeros(size), np.zeros(len(limits))
    solution = solver.getSolution()
    return np.array(solution.col_value), np.maximum(-np.array(solution.row_dual[: len(limits)]), 0)
