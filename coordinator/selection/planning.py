"""Answers a budget: finds the best set, explains it, and answers every what-if question that was asked."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from coordinator.api import answers
from coordinator.api.budget import Budget, at_row, needed_in
from coordinator.api.jobs import Select
from coordinator.api.signatures import public
from coordinator.background import interruptibly
from coordinator.selection.problem import Problem, Scenario
from coordinator.selection.solvers import JointSolver, Plan, SummedSolver
from optimizer.arrays import Floats, Indices
from optimizer.knapsack.amounts import exactly
from optimizer.knapsack.joint_gain import JointGain, Residual
from protocol.errors import ColonnadeError

_PASSES = 3
_FURTHER = 0.1  # As a share of a capacity: enough for whole features to fit, which one more unit may not be.


@public(Select)
def select(budget: Budget) -> answers.Selection:
    """Select the best features that fit a budget, without any sites. The catalog must give the gains.

    Returns
    -------
    Selection
        The selected variants, and the answers to the budget's questions.
    """
    problem = Problem(budget)
    needed = needed_in(problem.catalog)
    for position, row in enumerate(problem.catalog):
        if row.gain is None and row.feature not in needed and problem.allowed[position]:
            raise ColonnadeError(
                f"{at_row(position, row)} has no gain; give one, or measure it with --label and --site or --federation"
            )
    return interruptibly(lambda: plan(problem, np.array([row.gain or 0.0 for row in problem.catalog])))


def plan(problem: Problem, gains: Floats | JointGain) -> answers.Selection:
    """Answer a problem, given either one gain for each catalog row or the data for joint gains."""
    solver = JointSolver(problem, gains) if isinstance(gains, JointGain) else SummedSolver(problem, gains)
    # If answers are not exact, a what-if may find a better set than the one selected. The other what-ifs are
    # differences from the selected set, so they are then answered again.
    for _ in range(_PASSES):
        selection, best = _Planner(solver).answer(), solver.best(problem.scenario)
        if best and float(best.gain) == selection.gain:
            break
    return selection


class _Planner:
    def __init__(self, solver: SummedSolver) -> None:
        self._solver, self._problem = solver, solver.problem
        self._scenario, self._budget = solver.problem.scenario, solver.problem.budget

    def answer(self) -> answers.Selection:
        problem, solver, scenario = self._problem, self._solver, self._scenario
        if (best := solver.best(scenario)) is None:
            raise ColonnadeError(self._obstacle(scenario, "the required features"))
        target = best.gain if self._budget.target is None else exactly(self._budget.target)
        knapsack = solver.knapsack(scenario)
        greedy = {"by_gain": knapsack.greedy(knapsack.gains.scaled), "by_ratio": knapsack.greedy(knapsack.ratios())}
        search = self._search(solver, best) if isinstance(solver, JointSolver) else None
        return answers.Selection(
            selected=[self._choice(row, gain) for row, gain in solver.contributions(best.rows).items()],
            gain=float(best.gain),
            usage=self._usage(best.rows),
            capacities=scenario.capacities,
            units=problem.resources.dimensions,
            gap=(search.start.gap if search else best.gap) or 0.0,
            search=search,
            binding=self._binding(best),
            greedy={name: None if rows is None else self._gain_of(rows) for name, rows in greedy.items()},
            target=float(target) if problem.trade or problem.least else None,
            curves={name: list(self._curve(name, ends)) for name, ends in problem.curves.items()},
            trade=self._trade(target, best) if problem.trade else None,
            least={name: self._outcome(self._least(name, target, scenario, best)) for name in problem.least},
            worth=[self._worth(name, rows, best) for name, rows in problem.worth.items()],
            returns=sorted(
                (self._return(name, *price, best) for name, price in problem.prices.items()),
                key=lambda each: (-each.gain_per_money, -each.further_gain_per_money),
            ),
            why=[self._why(feature, best) for feature in problem.why],
        )

    def _choice(self, row: int, gain: float) -> answers.Choice:
        entry = self._problem.catalog[row]
        costs = {name: column[row] for name, column in self._problem.resources.costs.items()}
        return answers.Choice(entry.feature, entry.variant, gain, costs)

    def _binding(self, best: Plan) -> list[str]:
        """Return the capacities that bind by themselves or, if none does, those that bind together."""
        limits = self._scenario.capacities
        if alone := [name for name in limits if self._solver.binds(name, self._scenario, best)]:
            return alone
        free = self._solver.best(Scenario({})) if len(limits) > 1 else None
        if free is None or free.gain <= best.gain:
            return []
        return [name for name, most in limits.items() if self._problem.use(name, free.rows) > exactly(most)]

    def _gain_of(self, rows: Indices) -> float:
        """Return a set's gain. A joint solver also remembers the set, in case it beats the search's."""
        if isinstance(self._solver, JointSolver):
            self._solver.remember(rows)
        return float(self._solver.gain(rows))

    def _search(self, solver: JointSolver, best: Plan) -> answers.Search:
        summed = solver.summed(self._scenario)
        assert summed
        start = self._outcome(Plan(summed.rows, solver.gain(summed.rows), summed.gap))
        return answers.Search(1 - Residual(solver.joint_gain, best.rows).unexplained, start, float(summed.gain))

    def _curve(self, resource: str, ends: tuple[float, ...]) -> Iterator[answers.CurvePoint]:
        """Yield the best set at each of several capacities of one resource.

        Without `ends`, they run from the least that the required features need to where more would gain nothing.
        """
        solver, free = self._solver, self._scenario.without_limit(resource)
        before: Plan | None = None
        if not ends:
            extremes = solver.least(resource, None, free), solver.best(free)
            ends = tuple(float(self._problem.use(resource, plan.rows)) for plan in extremes if plan)
        low, high = ends
        digits = 1 - math.floor(math.log10((high - low) / self._budget.points or 1))
        if self._problem.costs[resource].unit.denominator == 1:
            digits = min(digits, 0)
        inner = [round(each, digits) for each in np.linspace(low, high, self._budget.points).tolist()[1:-1]]
        capacities = sorted({low, high, *np.clip(inner, low, high).tolist()})
        # Solve from the largest capacity down, since its best set is also the best for any smaller one that it fits.
        plans = [solver.best(free.with_limit(resource, capacity)) for capacity in reversed(capacities)]
        for capacity, plan in zip(capacities, reversed(plans), strict=True):
            # If the solves have a gap, the set from a smaller capacity can be the better one.
            before = replace(before, gap=plan.gap) if before and plan and before.gain > plan.gain else plan
            yield answers.CurvePoint(capacity, self._outcome(before) if before else None)

    def _least(self, resource: str, target: Fraction, scenario: Scenario, start: Plan | None) -> Plan:
        if plan := self._solver.least(resource, target, scenario, start):
            return plan
        most = self._solver.best(free := scenario.without_limit(resource))
        assert most
        others = f"within the capacities of {', '.join(free.capacities)}" if free.capacities else "with no limit"
        raise ColonnadeError(
            f"no amount of {resource!r} reaches a gain of {float(target):.15g}: the best set {others} gains "
            f"{float(most.gain):.15g}, which is {float(target - most.gain):.6g} short; lower --target"
        )

    def _trade(self, target: Fraction, start: Plan) -> answers.Trade:
        """Trace the Pareto frontier of two resources: for each amount of one, the least of the other."""
        across, up = self._problem.trade
        free = self._scenario.without_limit(across, up)
        ends = [self._least(resource, target, free, start) for resource in (across, up)]
        low, high = (float(self._problem.use(across, plan.rows)) for plan in ends)
        plans, before = [start] if start.gain >= target else [], ends[0]
        for capacity in sorted({*np.linspace(low, high, self._budget.points).tolist()}):
            before = self._solver.least(up, target, free.with_limit(across, capacity), before) or before
            plans.append(before)
        frontier: list[answers.Outcome] = []
        for outcome in sorted(map(self._outcome, plans), key=lambda each: (each.usage[across], each.usage[up])):
            if not frontier or outcome.usage[up] < frontier[-1].usage[up]:
                frontier.append(outcome)
        return answers.Trade([across, up], frontier)

    def _worth(self, name: str, rows: frozenset[int], best: Plan) -> answers.Worth:
        """Measure what some catalog rows add to the gain, and how much of each resource they save.

        A saving is measured at the gain that can be reached without the rows, with the other capacities unchanged.
        """
        scenario = Scenario(self._scenario.capacities, excluded=rows)
        if (without := self._solver.best(scenario)) is None:
            return answers.Worth(name, None, None, {})
        saved = {}
        for resource in scenario.capacities:
            needs = [self._least(resource, without.gain, each, without) for each in (scenario, self._scenario)]
            more, less = (self._problem.use(resource, plan.rows) for plan in needs)
            saved[resource] = max(float(more - less), 0.0)
        return answers.Worth(name, float(without.gain), max(float(best.gain - without.gain), 0.0), saved)

    def _return(self, resource: str, price: float, step: float, best: Plan) -> answers.Return:
        capacity = self._scenario.capacities[resource]

        def bought(more: float) -> float:
            plan = self._solver.best(
                self._scenario.with_limit(resource, float(exactly(capacity) + exactly(more))), best
            )
            return max(float(plan.gain - best.gain), 0.0) if plan else 0.0

        further = max(step, float(exactly(capacity) * exactly(_FURTHER)))
        gain = bought(step)
        return answers.Return(
            resource, step, price, gain, gain / price, further, bought(further) * step / further / price
        )

    def _why(self, feature: int, best: Plan) -> answers.Forced:
        name, scenario = (
            list(self._problem.numbers)[feature],
            Scenario(self._scenario.capacities, forced=frozenset([feature])),
        )
        forced = best if feature in self._problem.features[best.rows] else self._solver.best(scenario)
        if forced is None:
            return answers.Forced(name, None, [], [], self._obstacle(scenario, "with it, the required features"))
        added, displaced = np.setdiff1d(forced.rows, best.rows), np.setdiff1d(best.rows, forced.rows)
        return answers.Forced(
            name, max(float(best.gain - forced.gain), 0.0), self._picks(added), self._picks(displaced), None
        )

    def _obstacle(self, scenario: Scenario, subject: str) -> str:
        """Explain why no set fits.

        It first looks for a resource that falls short by itself, and then for one that does so given the others.
        """
        problem, names = self._problem, list(scenario.capacities)
        for feature in sorted(problem.required | scenario.forced):
            if not problem.allowed[problem.features == feature].any():
                return f"{list(problem.numbers)[feature]!r} is excluded or needs something that is; allow that"
        for name, others in [*((name, []) for name in names), *((name, names[:k]) for k, name in enumerate(names))]:
            plan = self._solver.least(name, None, scenario.without_limit(*({*names} - {*others})))
            if plan and (need := problem.use(name, plan.rows)) > (capacity := exactly(scenario.capacities[name])):
                within = f" to stay within {' and '.join(others)}" if others else ""
                needed, short = (problem.resources.format_amount(name, float(each)) for each in (need, need - capacity))
                return (
                    f"{subject} need {needed} of {name!r}{within}, which is {short} above its capacity; "
                    f"raise --capacity {name}, or require fewer"
                )
        return f"{subject} do not fit {' and '.join(names)} together; raise a --capacity, or require fewer"

    def _outcome(self, plan: Plan) -> answers.Outcome:
        return answers.Outcome(float(plan.gain), plan.gap, self._usage(plan.rows), self._picks(plan.rows))

    def _usage(self, rows: Indices) -> dict[str, float]:
        return {name: float(self._problem.use(name, rows)) for name in self._problem.costs}

    def _picks(self, rows: Indices) -> list[answers.Pick]:
        return [answers.Pick(row.feature, row.variant) for row in map(self._problem.catalog.__getitem__, rows.tolist())]
