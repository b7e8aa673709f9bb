"""The integer program that picks the best variants within several capacities."""

import time
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from fractions import Fraction

import cvxpy as cp
import numpy as np
from scipy import sparse

from optimizer.arrays import Floats, Indices


class Outcome(Enum):
    FOUND = auto()
    IMPOSSIBLE = auto()
    OUT_OF_TIME = auto()


@dataclass(frozen=True)
class Solution:
    outcome: Outcome
    rows: tuple[int, ...] = ()
    gap: float = 0.0
    """Proven: no set that fits gains more than this share above the one found."""


def total(amounts: Iterable[float]) -> Fraction:
    """Add amounts exactly as they were written, so that 0.1 + 0.2 fits in 0.3."""
    return sum((Fraction(repr(float(amount))) for amount in amounts), Fraction())


@dataclass(frozen=True)
class Knapsack:
    """Maximise gains·x over binary x, with one entry for each catalog row, such that

    - costs·x ≤ capacities, with a row of costs for each resource;
    - a feature has at most one of its rows, and a required feature exactly one;
    - for each (row, feature) in `requires`, the row is taken only if the feature is.
    """

    gains: Floats
    costs: Floats
    capacities: Floats
    features: Indices
    required: Sequence[int] = ()
    requires: Sequence[tuple[int, int]] = ()

    def solve(self, gap: float = 0.0, seconds: float = np.inf) -> Solution:
        deadline = time.monotonic() + seconds
        take = cp.Variable(len(self.gains), boolean=True)
        constraints = self._constraints(take)
        objective = cp.Minimize(-self.gains * _scale(abs(self.gains).max()) @ take)
        while True:
            problem = cp.Problem(objective, constraints)
            with warnings.catch_warnings(action="ignore"):  # A time limit is reported through the gap.
                problem.solve(
                    solver=cp.HIGHS,
                    mip_rel_gap=gap,
                    mip_abs_gap=0.0,
                    mip_feasibility_tolerance=1e-9,
                    time_limit=max(deadline - time.monotonic(), 0.0),
                )
            if problem.status in cp.settings.INF_OR_UNB:
                return Solution(Outcome.IMPOSSIBLE)
            report = problem.solver_stats.extra_stats
            if not np.isfinite(report.objective_function_value):
                return Solution(Outcome.OUT_OF_TIME)
            rows = self._without_idle(np.flatnonzero(take.value > 0.5))
            # The solver works within tolerances. Forbid what fails the exact check, and solve again.
            cuts = [cp.sum(take[cover]) <= most for cover, most in self._overloads(rows)]
            if not cuts:
                proven = 0.0 if problem.status == cp.OPTIMAL and report.mip_gap < 1e-12 else report.mip_gap
                if not np.isfinite(proven):
                    return Solution(Outcome.OUT_OF_TIME)
                return Solution(Outcome.FOUND, tuple(rows.tolist()), proven)
            constraints += cuts

    def least_use(self, resource: int) -> Fraction:
        """The least of one resource that the required features can do with."""
        costs = self.costs[resource]
        relaxed = Knapsack(-costs, self.costs[:0], self.capacities[:0], self.features, self.required, self.requires)
        return total(costs[list(relaxed.solve().rows)])

    def _constraints(self, take: cp.Variable) -> list[cp.Constraint]:
        rows = np.arange(len(self.features))
        had = sparse.csr_array((np.ones(len(rows)), (self.features, rows))) @ take
        affordable = (self.costs <= self.capacities[:, None]).all(axis=0)
        constraints = [had <= 1, take <= affordable]
        for costs, capacity in zip(self.costs * affordable, self.capacities, strict=True):
            if total(costs) > total([capacity]):
                constraints.append(costs * _scale(capacity) @ take <= capacity * _scale(capacity))
        if self.required:
            constraints.append(had[list(self.required)] == 1)
        if self.requires:
            dependants, needs = np.transpose(self.requires)
            constraints.append(take[dependants] <= had[needs])
        return constraints

    def _without_idle(self, rows: Indices) -> Indices:
        """Leave out rows that gain nothing and that nothing else needs."""
        kept = rows[(self.gains[rows] > 0) | np.isin(self.features[rows], self.required)]
        dependants, needs = np.array(self.requires, np.intp).reshape(-1, 2).T
        while True:
            wider = np.union1d(kept, rows[np.isin(self.features[rows], needs[np.isin(dependants, kept)])])
            if len(wider) == len(kept):
                return kept
            kept = wider

    def _overloads(self, rows: Indices) -> Iterable[tuple[Indices, int]]:
        """For each capacity that `rows` exceed: a group of rows, and the most of them that can fit."""
        for costs, capacity in zip(self.costs, self.capacities, strict=True):
            excess = total(costs[rows]) - total([capacity])
            if excess > 0:
                cover = rows[np.argsort(costs[rows])]
                while (excess := excess - total(costs[cover[:1]])) > 0:
                    cover = cover[1:]
                yield np.union1d(cover, np.flatnonzero(costs >= costs[cover[-1]])), len(cover) - 1


def _scale(size: float) -> float:
    """A power of two that brings `size` near a million, well clear of the solver's absolute tolerances."""
    return float(np.ldexp(1.0, min(20 - np.frexp(size)[1], 1000)))
