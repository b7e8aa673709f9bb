"""The two questions that every what-if comes down to: the best set, and the least of a resource that reaches a gain."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from coordinator.selection.problem import Case, Problem
from optimizer.arrays import Floats, Indices
from optimizer.knapsack.amounts import Amounts
from optimizer.knapsack.optimum import Solution, solve
from optimizer.knapsack.problem import Knapsack, as_rows
from optimizer.knapsack.relaxation import relax
from optimizer.knapsack.search import Search
from optimizer.knapsack.worth import Residual, Worth
from protocol.errors import ColonnadeError

_HALVINGS = 7
_GLANCES = 20  # At adding one row, before a whole search.


@dataclass(frozen=True)
class Plan:
    rows: Indices
    gain: Fraction
    gap: float | None
    """None for the result of a search."""


class Summed:
    """Gains that add up. Every answer is proven, to within its gap. None means that there is no such set."""

    def __init__(self, problem: Problem, gains: Floats) -> None:
        self.problem, self.gains = problem, Amounts.of(gains)
        self._seconds = np.inf if problem.budget.time_limit is None else problem.budget.time_limit
        self._solved: dict[Case, Plan | None] = {}

    def knapsack(self, case: Case) -> Knapsack:
        return self.problem.knapsack(self.gains, case)

    def gain(self, rows: Indices) -> Fraction:
        return self.gains.total(rows)

    def contributions(self, rows: Indices) -> dict[int, float]:
        """Each row's part of the gain."""
        return {row: float(self.gains.whole[row] * self.gains.unit) for row in rows.tolist()}

    def best(self, case: Case, start: Plan | None = None) -> Plan | None:
        if case not in self._solved:
            inherited = self._inherited(case, self._solved)
            self._solved[case] = inherited or self._plan(case, self._solve(self.knapsack(case), start))
        if (plan := self._solved[case]) and plan.gap:  # Another question's set may be a better one.
            knapsack = self.knapsack(case)
            rivals = [
                each for each in self._solved.values() if each and each.gain > plan.gain and knapsack.fits(each.rows)
            ]
            return replace(max([plan, *rivals], key=lambda each: each.gain), gap=plan.gap)
        return plan

    def _inherited(self, case: Case, known: Mapping[Case, Plan | None]) -> Plan | None:
        """The best set of a looser case is the best of this one too, if it fits."""
        knapsack = self.knapsack(case)
        return next(
            (plan for each, plan in known.items() if plan and case.within(each) and knapsack.fits(plan.rows)), None
        )

    def least(self, resource: str, target: Fraction | None, case: Case, start: Plan | None = None) -> Plan | None:
        """Without a target, the least that the required features need."""
        knapsack = replace(self.knapsack(case.lifted(resource)), gains=-self.problem.costs[resource])
        if target is not None:
            costs, capacities = [*knapsack.costs, -self.gains], [*knapsack.capacities, -target]
            knapsack = replace(knapsack, costs=costs, capacities=capacities)
        return self._plan(case, self._solve(knapsack, start))

    def binds(self, resource: str, case: Case, plan: Plan) -> bool:
        """Whether a better set would fit without this capacity. If that is hard to prove, its price decides."""
        knapsack, costs = self.knapsack(case.lifted(resource)), self.problem.costs[resource]
        position = list(case.capacities).index(resource)
        for gap in (0.01, self.problem.budget.gap):
            freed = solve(knapsack, gap, self._seconds, plan.rows, quick=True)
            if freed.rows is not None and self.gain(freed.rows) > plan.gain:
                if costs.whole[freed.rows].sum() > self.knapsack(case).limits[position]:
                    return True
            elif freed.settled and freed.gap <= self.problem.budget.gap:
                return False
        relaxation = None if freed.settled else relax(self.knapsack(case))
        return relaxation is not None and bool(relaxation.prices[position] > 0)

    def _solve(self, knapsack: Knapsack, start: Plan | None) -> Solution:
        solution = solve(knapsack, self.problem.budget.gap, self._seconds, None if start is None else start.rows)
        if solution.rows is None and not solution.settled:
            raise ColonnadeError("no set was found within the time limit; raise --time-limit")
        return solution

    def _plan(self, case: Case, solution: Solution) -> Plan | None:
        if solution.rows is None:
            return None
        rows = self.knapsack(case).without_idle(solution.rows)
        return Plan(rows, self.gains.total(rows), solution.gap)


class Joint(Summed):
    """The worth of the set as a whole. A search starts from the proven best by each row's own worth.

    An answer is the best of all the sets found so far, so it can still improve after other questions.
    """

    def __init__(self, problem: Problem, worth: Worth) -> None:
        super().__init__(problem, Residual(worth, np.arange(0)).additions())
        self.worth = worth
        self.found: dict[bytes, Plan] = {}
        self._searched: dict[Case, Plan] = {}

    def gain(self, rows: Indices) -> Fraction:
        return Fraction(Residual(self.worth, rows).gain)

    def contributions(self, rows: Indices) -> dict[int, float]:
        """What each row adds to those before it, with the most useful first."""
        residual, left, parts = Residual(self.worth, rows[:0]), rows.tolist(), {}
        while left:
            before, row = residual.gain, left.pop(int(residual.additions()[left].argmax()))
            residual.add(np.array([row]))
            parts[row] = residual.gain - before
        return parts

    def summed(self, case: Case) -> Plan | None:
        return super().best(case)

    def best(self, case: Case, start: Plan | None = None) -> Plan | None:
        if (summed := self.summed(case)) is None:
            return None
        knapsack = self.knapsack(case)
        self.remember(summed.rows)
        if not self._inherited(case, self._searched):
            deadline = time.monotonic() + self._seconds
            self.remember(Search(knapsack, self.worth).improve(self._best_found(knapsack).rows, deadline))
            self._searched[case] = self._best_found(knapsack)
        return self._best_found(knapsack)

    def least(self, resource: str, target: Fraction | None, case: Case, start: Plan | None = None) -> Plan | None:
        """Halve the range of capacities, and end just below the cheapest set so far."""
        if target is None:
            return super().least(resource, target, case)
        self.best(case := case.lifted(resource))
        low, unit = Fraction(), self.problem.costs[resource].unit
        for attempt in range(_HALVINGS + 1):
            knapsack = self.knapsack(case)
            enough = [plan for plan in self.found.values() if plan.gain >= target and knapsack.fits(plan.rows)]
            cheapest = min(enough, key=lambda plan: (self.problem.use(resource, plan.rows), -plan.gain), default=None)
            if cheapest is None or (high := self.problem.use(resource, cheapest.rows)) <= low or attempt == _HALVINGS:
                break
            trial = high - unit if attempt == _HALVINGS - 1 else math.floor((low + high) / 2 / unit) * unit
            plan = self.best(case.limited(resource, float(trial)))
            low = trial + unit if plan is None or plan.gain < target else low
        return cheapest

    def binds(self, resource: str, case: Case, plan: Plan) -> bool:
        knapsack = self.knapsack(case.lifted(resource))
        chosen = knapsack.by_feature(plan.rows)
        for row in np.argsort(-Residual(self.worth, plan.rows).additions())[:_GLANCES].tolist():
            rows = as_rows((chosen | knapsack.with_needs(row, chosen)).values())
            if knapsack.fits(rows) and not self.knapsack(case).fits(rows) and self.gain(rows) > plan.gain:
                return True
        freed = self.best(case.lifted(resource))
        return freed is not None and freed.gain > plan.gain

    def remember(self, rows: Indices) -> None:
        if rows.tobytes() not in self.found:
            self.found[rows.tobytes()] = Plan(rows, self.gain(rows), None)

    def _best_found(self, knapsack: Knapsack) -> Plan:
        return next(
            plan for plan in sorted(self.found.values(), key=lambda each: -each.gain) if knapsack.fits(plan.rows)
        )
