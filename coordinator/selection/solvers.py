"""Solvers for the two questions behind every what-if: the best set, and the least of a resource that reaches a gain."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from coordinator.selection.problem import Problem, Scenario
from optimizer.arrays import Floats, Indices
from optimizer.knapsack.amounts import Amounts
from optimizer.knapsack.joint_gain import JointGain, Residual
from optimizer.knapsack.local_search import LocalSearch
from optimizer.knapsack.optimum import Solution, solve
from optimizer.knapsack.problem import Knapsack, as_rows
from optimizer.knapsack.relaxation import relax
from protocol.errors import ColonnadeError

_BISECTIONS = 7
_SINGLE_ADDITIONS = 20  # The number of rows that `binds` tries adding, before it runs a whole search.


@dataclass(frozen=True)
class Plan:
    """A set of catalog rows, with its gain."""

    rows: Indices
    gain: Fraction
    gap: float | None
    """The proven optimality gap, or None for the result of a local search."""


class SummedSolver:
    """Solves scenarios in which a set's gain is the sum of its rows' gains.

    Every answer is proven optimal to within its gap. An answer of None means that there is no such set.
    """

    def __init__(self, problem: Problem, gains: Floats) -> None:
        self.problem, self.gains = problem, Amounts.of(gains)
        self._seconds = np.inf if problem.budget.time_limit is None else problem.budget.time_limit
        self._solved: dict[Scenario, Plan | None] = {}

    def knapsack(self, scenario: Scenario) -> Knapsack:
        return self.problem.knapsack(self.gains, scenario)

    def gain(self, rows: Indices) -> Fraction:
        return self.gains.total(rows)

    def contributions(self, rows: Indices) -> dict[int, float]:
        """Return each row's part of the gain."""
        return {row: float(self.gains.integers[row] * self.gains.unit) for row in rows.tolist()}

    def best(self, scenario: Scenario, start: Plan | None = None) -> Plan | None:
        """Return the set of highest gain that the scenario allows. `start` is a set to beat."""
        if scenario not in self._solved:
            inherited = self._from_looser(scenario, self._solved)
            self._solved[scenario] = inherited or self._plan(scenario, self._solve(self.knapsack(scenario), start))
        if (plan := self._solved[scenario]) and plan.gap:  # With a gap, the answer to another scenario may be better.
            knapsack = self.knapsack(scenario)
            better = [
                each for each in self._solved.values() if each and each.gain > plan.gain and knapsack.fits(each.rows)
            ]
            return replace(max([plan, *better], key=lambda each: each.gain), gap=plan.gap)
        return plan

    def _from_looser(self, scenario: Scenario, known: Mapping[Scenario, Plan | None]) -> Plan | None:
        """Return the best set of a looser scenario if it fits this one, since it is then the best here too."""
        knapsack = self.knapsack(scenario)
        return next(
            (plan for each, plan in known.items() if plan and scenario.within(each) and knapsack.fits(plan.rows)), None
        )

    def least(
        self, resource: str, target: Fraction | None, scenario: Scenario, start: Plan | None = None
    ) -> Plan | None:
        """Return the set that reaches `target` with the least of `resource`.

        Without a target, return the set that holds the required features with the least of it.
        """
        knapsack = replace(self.knapsack(scenario.without_limit(resource)), gains=-self.problem.costs[resource])
        if target is not None:
            costs, capacities = [*knapsack.costs, -self.gains], [*knapsack.capacities, -target]
            knapsack = replace(knapsack, costs=costs, capacities=capacities)
        return self._plan(scenario, self._solve(knapsack, start))

    def binds(self, resource: str, scenario: Scenario, plan: Plan) -> bool:
        """Check whether a better set would fit without this resource's capacity.

        If that is hard to prove, the capacity counts as binding when its dual price is positive.
        """
        knapsack, costs = self.knapsack(scenario.without_limit(resource)), self.problem.costs[resource]
        position = list(scenario.capacities).index(resource)
        for gap in (0.01, self.problem.budget.gap):
            unlimited = solve(knapsack, gap, self._seconds, plan.rows, quick=True)
            if unlimited.rows is not None and self.gain(unlimited.rows) > plan.gain:
                if costs.integers[unlimited.rows].sum() > self.knapsack(scenario).limits[position]:
                    return True
            elif unlimited.solved and unlimited.gap <= self.problem.budget.gap:
                return False
        relaxation = None if unlimited.solved else relax(self.knapsack(scenario))
        return relaxation is not None and bool(relaxation.duals[position] > 0)

    def _solve(self, knapsack: Knapsack, start: Plan | None) -> Solution:
        solution = solve(knapsack, self.problem.budget.gap, self._seconds, None if start is None else start.rows)
        if solution.rows is None and not solution.solved:
            raise ColonnadeError("no set was found within the time limit; raise --time-limit")
        return solution

    def _plan(self, scenario: Scenario, solution: Solution) -> Plan | None:
        if solution.rows is None:
            return None
        rows = self.knapsack(scenario).without_useless(solution.rows)
        return Plan(rows, self.gains.total(rows), solution.gap)


class JointSolver(SummedSolver):
    """Solves scenarios by the joint gain of a set, with a local search.

    The search starts from the proven optimum of the summed gains. An answer is the best of all the sets found so far,
    so it can still improve after other scenarios have been solved.
    """

    def __init__(self, problem: Problem, joint_gain: JointGain) -> None:
        super().__init__(problem, Residual(joint_gain, np.arange(0)).marginal_gains())
        self.joint_gain = joint_gain
        self.found: dict[bytes, Plan] = {}
        self._searched: dict[Scenario, Plan] = {}

    def gain(self, rows: Indices) -> Fraction:
        return Fraction(Residual(self.joint_gain, rows).gain)

    def contributions(self, rows: Indices) -> dict[int, float]:
        """Order the rows greedily by marginal gain, and return what each adds to those before it."""
        residual, left, parts = Residual(self.joint_gain, rows[:0]), rows.tolist(), {}
        while left:
            before, row = residual.gain, left.pop(int(residual.marginal_gains()[left].argmax()))
            residual.add(np.array([row]))
            parts[row] = residual.gain - before
        return parts

    def summed(self, scenario: Scenario) -> Plan | None:
        return super().best(scenario)

    def best(self, scenario: Scenario, start: Plan | None = None) -> Plan | None:
        if (summed := self.summed(scenario)) is None:
            return None
        knapsack = self.knapsack(scenario)
        self.remember(summed.rows)
        if not self._from_looser(scenario, self._searched):
            deadline = time.monotonic() + self._seconds
            self.remember(LocalSearch(knapsack, self.joint_gain).improve(self._best_found(knapsack).rows, deadline))
            self._searched[scenario] = self._best_found(knapsack)
        return self._best_found(knapsack)

    def least(
        self, resource: str, target: Fraction | None, scenario: Scenario, start: Plan | None = None
    ) -> Plan | None:
        """Bisect on the resource's capacity. The last trial is one unit below the cheapest set found so far."""
        if target is None:
            return super().least(resource, target, scenario)
        scenario = scenario.without_limit(resource)
        self.best(scenario)
        low, unit = Fraction(), self.problem.costs[resource].unit
        for attempt in range(_BISECTIONS + 1):
            knapsack = self.knapsack(scenario)
            enough = [plan for plan in self.found.values() if plan.gain >= target and knapsack.fits(plan.rows)]
            cheapest = min(enough, key=lambda plan: (self.problem.use(resource, plan.rows), -plan.gain), default=None)
            if cheapest is None or (high := self.problem.use(resource, cheapest.rows)) <= low or attempt == _BISECTIONS:
                break
            trial = high - unit if attempt == _BISECTIONS - 1 else math.floor((low + high) / 2 / unit) * unit
            plan = self.best(scenario.with_limit(resource, float(trial)))
            if plan is None or plan.gain < target:
                low = trial + unit
        return cheapest

    def binds(self, resource: str, scenario: Scenario, plan: Plan) -> bool:
        knapsack = self.knapsack(scenario.without_limit(resource))
        chosen = knapsack.by_feature(plan.rows)
        for row in np.argsort(-Residual(self.joint_gain, plan.rows).marginal_gains())[:_SINGLE_ADDITIONS].tolist():
            rows = as_rows((chosen | knapsack.with_prerequisites(row, chosen)).values())
            if knapsack.fits(rows) and not self.knapsack(scenario).fits(rows) and self.gain(rows) > plan.gain:
                return True
        unlimited = self.best(scenario.without_limit(resource))
        return unlimited is not None and unlimited.gain > plan.gain

    def remember(self, rows: Indices) -> None:
        if rows.tobytes() not in self.found:
            self.found[rows.tobytes()] = Plan(rows, self.gain(rows), None)

    def _best_found(self, knapsack: Knapsack) -> Plan:
        return next(
            plan for plan in sorted(self.found.values(), key=lambda each: -each.gain) if knapsack.fits(plan.rows)
        )
