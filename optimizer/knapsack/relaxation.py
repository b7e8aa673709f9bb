"""Prices the constraints of a knapsack, which leaves few rows in doubt.

At any prices that are not negative, let each feature take its row of highest gain less cost, or none. Call that the
base, and its worth, plus that of the capacities, the bound. Every set is the base with some changes, each change has
a loss of 0 or more, and a set that fits gains at most the bound less its losses. The linear program's duals are the
best prices, but nothing relies on their accuracy.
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
"""In place of a row: the feature is left out."""

_ROUNDING = 2.0**-44  # Hundreds of times the error of a pairwise sum.
_ROWS_FOR_SIMPLEX = 10_000

# HiGHS keeps a pool for each thread that has called it. A forked child would wait for its workers for ever.
os.register_at_fork(before=lambda: highspy.Highs.resetGlobalScheduler(True))


@dataclass(frozen=True)
class Relaxation:
    """Worths are in the units of `gains.scaled`. The changes are in order of rising loss."""

    bound: float
    """With room for every rounding error."""
    prices: Floats
    had: Floats
    """How much of each feature the linear program takes."""
    base: Indices
    features: Indices
    rows: Indices
    losses: Floats


def relax(knapsack: Knapsack) -> Relaxation | None:
    """None if a required feature has no row that it could take."""
    gains, count = knapsack.gains.scaled, knapsack.membership.shape[0]
    required = np.isin(np.arange(count), list(knapsack.required))
    needed = required | np.isin(np.arange(count), knapsack.requires[:, 1])
    helps = [knapsack.gains.whole > 0, needed[knapsack.features], *(costs.whole < 0 for costs in knapsack.costs)]
    useful = knapsack.affordable & np.any(helps, axis=0)
    if not (knapsack.membership @ useful)[required].all():
        return None

    costs = np.reshape([each.scaled for each in knapsack.costs], (-1, len(gains)))
    priced = sparse.vstack([sparse.csr_array(costs), knapsack.dependence], "csr")
    limits = np.zeros(priced.shape[0])
    limits[: len(costs)] = [limit / each.top for each, limit in zip(knapsack.costs, knapsack.limits, strict=True)]
    taken, prices = _linear_program(knapsack, useful, required, priced, limits)

    rows = np.append(np.flatnonzero(useful), np.full(np.count_nonzero(~required), NONE))
    features = np.append(knapsack.features[useful], np.flatnonzero(~required))
    worths, sizes = (np.append(each, 0)[rows] for each in (gains - prices @ priced, abs(gains) + prices @ abs(priced)))
    # Between equals, the base takes the cheaper.
    order = np.lexsort((np.append(costs.sum(axis=0), -np.inf)[rows], -worths, features))
    best = order[np.unique(features[order], return_index=True)[1]]
    losses = worths[best][features] - worths
    changes = np.delete(np.arange(len(rows)), best)
    changes = changes[np.argsort(losses[changes], kind="stable")]
    bound = worths[best].sum() + prices @ limits + _ROUNDING * (sizes.sum() + prices @ abs(limits))
    had = np.bincount(knapsack.features[useful], taken, count).astype(float)
    return Relaxation(bound, prices[: len(costs)], had, rows[best], features[changes], rows[changes], losses[changes])


def _linear_program(
    knapsack: Knapsack, useful: NDArray[np.bool_], required: NDArray[np.bool_], priced: sparse.csr_array, limits: Floats
) -> tuple[Floats, Floats]:
    """How much it takes of each useful row, and each constraint's price. Zeros if it has no solution."""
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
