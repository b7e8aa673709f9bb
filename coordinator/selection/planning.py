"""Answers a budget: the best set, why it is what it is, and every what-if that was asked."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from coordinator.api import answers
from coordinator.api.budget import Budget, at_row, needed_in
from coordinator.background import interruptibly
from coordinator.selection.choosers import Joint, Plan, Summed
from coordinator.selection.problem import Case, Problem
from optimizer.arrays import Floats, Indices
from optimizer.knapsack.amounts import exactly
from optimizer.knapsack.worth import Residual, Worth
from protocol.errors import ColonnadeError

_PASSES = 3
_FURTHER = 0.1  # Of a capacity: enough for whole features to fit, where one unit is not.


def select(budget: Budget) -> answers.Selection:
    """Answer a budget whose catalog gives the gains."""
    problem = Problem(budget)
    needed = needed_in(problem.catalog)
    for position, row in enumerate(problem.catalog):
        if row.gain is None and row.feature not in needed and problem.allowed[position]:
            raise ColonnadeError(
                f"{at_row(position, row)} has no gain; give one, or measure it with --label and --site or --federation"
            )
    return interruptibly(lambda: plan(problem, np.array([row.gain or 0.0 for row in problem.catalog])))


def plan(problem: Problem, gains: Floats | Worth) -> answers.Selection:
    chooser = Joint(problem, gains) if isinstance(gains, Worth) else Summed(problem, gains)
    # Where answers are not exact, one question may turn up a better set. Then the others must be measured from that.
    for _ in range(_PASSES):
        selection, best = _Planner(chooser).answer(), chooser.best(problem.case)
        if best and float(best.gain) == selection.gain:
            break
    return selection


class _Planner:
    def __init__(self, chooser: Summed) -> None:
        self._chooser, self._problem = chooser, chooser.problem
        self._case, self._budget = chooser.problem.case, chooser.problem.budget

    def answer(self) -> answers.Selection:
        problem, chooser, case = self._problem, self._chooser, self._case
        if (best := chooser.best(case)) is None:
            raise ColonnadeError(self._obstacle(case, "the required features"))
        target = best.gain if self._budget.target is None else exactly(self._budget.target)
        costs, knapsack = problem.resources.costs, chooser.knapsack(case)
        greedy = {"by_gain": knapsack.greedy(knapsack.gains.scaled), "by_ratio": knapsack.greedy(knapsack.ratios())}
        search = self._search(chooser, best) if isinstance(chooser, Joint) else None
        return answers.Selection(
            selected=[
                answers.Choice(row.feature, row.variant, part, {name: costs[name][k] for name in costs})
                for k, part in chooser.contributions(best.rows).items()
                for row in [problem.catalog[k]]
            ],
            gain=float(best.gain),
            usage=self._usage(best.rows),
            capacities=case.capacities,
            units=problem.resources.dimensions,
            gap=(search.start.gap if search else best.gap) or 0.0,
            search=search,
            binding=self._binding(best),
            greedy={name: None if rows is None else self._weigh(rows) for name, rows in greedy.items()},
            target=float(target) if problem.trade or problem.least else None,
            curves={name: list(self._curve(name, ends)) for name, ends in problem.curves.items()},
            trade=self._trade(target, best) if problem.trade else None,
            least={name: self._outcome(self._least(name, target, case, best)) for name in problem.least},
            worth=[self._worth(name, rows, best) for name, rows in problem.worth.items()],
            returns=sorted(
                (self._return(name, *price, best) for name, price in problem.prices.items()),
                key=lambda each: (-each.gain_per_money, -each.further_gain_per_money),
            ),
            why=[self._why(feature, best) for feature in problem.why],
        )

    def _binding(self, best: Plan) -> list[str]:
        limits = self._case.capacities
        if alone := [name for name in limits if self._chooser.binds(name, self._case, best)]:
            return alone
        free = self._chooser.best(Case({})) if len(limits) > 1 else None
        if free is None or free.gain <= best.gain:
            return []
        return [name for name, most in limits.items() if self._problem.use(name, free.rows) > exactly(most)]

    def _weigh(self, rows: Indices) -> float:
        if isinstance(self._chooser, Joint):
            self._chooser.remember(rows)
        return float(self._chooser.gain(rows))

    def _search(self, chooser: Joint, best: Plan) -> answers.Search:
        summed = chooser.summed(self._case)
        assert summed
        start = self._outcome(Plan(summed.rows, chooser.gain(summed.rows), summed.gap))
        return answers.Search(1 - Residual(chooser.worth, best.rows).unexplained, start, float(summed.gain))

    def _curve(self, resource: str, ends: tuple[float, ...]) -> Iterator[answers.CurvePoint]:
        """By default, from the least that the required features need to where more would buy nothing."""
        chooser, free = self._chooser, self._case.lifted(resource)
        before: Plan | None = None
        if not ends:
            extremes = chooser.least(resource, None, free), chooser.best(free)
            ends = tuple(float(self._problem.use(resource, plan.rows)) for plan in extremes if plan)
        low, high = ends
        digits = 1 - math.floor(math.log10((high - low) / self._budget.points or 1))
        digits = min(digits, 0) if self._problem.costs[resource].unit.denominator == 1 else digits
        inner = [round(each, digits) for each in np.linspace(low, high, self._budget.points).tolist()[1:-1]]
        capacities = sorted({low, high, *np.clip(inner, low, high).tolist()})
        # Downwards, since a set serves every smaller capacity that it fits.
        plans = [chooser.best(free.limited(resource, capacity)) for capacity in reversed(capacities)]
        for capacity, plan in zip(capacities, reversed(plans), strict=True):
            # Within a gap, a set from a smaller capacity can be the better one.
            before = replace(before, gap=plan.gap) if before and plan and before.gain > plan.gain else plan
            yield answers.CurvePoint(capacity, self._outcome(before) if before else None)

    def _least(self, resource: str, target: Fraction, case: Case, start: Plan | None) -> Plan:
        if plan := self._chooser.least(resource, target, case, start):
            return plan
        most = self._chooser.best(free := case.lifted(resource))
        assert most
        others = f"within the capacities of {', '.join(free.capacities)}" if free.capacities else "with no limit"
        raise ColonnadeError(
            f"no amount of {resource!r} reaches a gain of {float(target):.15g}: the best set {others} gains "
            f"{float(most.gain):.15g}, which is {float(target - most.gain):.6g} short; lower --target"
        )

    def _trade(self, target: Fraction, start: Plan) -> answers.Trade:
        """For each amount of one resource, the least of the other."""
        across, up = self._problem.trade
        free = self._case.lifted(across, up)
        ends = [self._least(resource, target, free, start) for resource in (across, up)]
        low, high = (float(self._problem.use(across, plan.rows)) for plan in ends)
        plans, before = [start] if start.gain >= target else [], ends[0]
        for capacity in sorted({*np.linspace(low, high, self._budget.points).tolist()}):
            before = self._chooser.least(up, target, free.limited(across, capacity), before) or before
            plans.append(before)
        frontier: list[answers.Outcome] = []
        for outcome in sorted(map(self._outcome, plans), key=lambda each: (each.usage[across], each.usage[up])):
            if not frontier or outcome.usage[up] < frontier[-1].usage[up]:
                frontier.append(outcome)
        return answers.Trade([across, up], frontier)

    def _worth(self, name: str, rows: frozenset[int], best: Plan) -> answers.Worth:
        """Both savings are at the gain that there is without it, and leave the other capacities as they are."""
        case = Case(self._case.capacities, banned=rows)
        if (without := self._chooser.best(case)) is None:
            return answers.Worth(name, None, None, {})
        saved = {}
        for resource in case.capacities:
            needs = [self._least(resource, without.gain, each, without) for each in (case, self._case)]
            more, less = (self._problem.use(resource, plan.rows) for plan in needs)
            saved[resource] = max(float(more - less), 0.0)
        return answers.Worth(name, float(without.gain), max(float(best.gain - without.gain), 0.0), saved)

    def _return(self, resource: str, price: float, step: float, best: Plan) -> answers.Return:
        capacity = self._case.capacities[resource]

        def bought(more: float) -> float:
            plan = self._chooser.best(self._case.limited(resource, float(exactly(capacity) + exactly(more))), best)
            return max(float(plan.gain - best.gain), 0.0) if plan else 0.0

        further = max(step, float(exactly(capacity) * exactly(_FURTHER)))
        gain = bought(step)
        return answers.Return(
            resource, step, price, gain, gain / price, further, bought(further) * step / further / price
        )

    def _why(self, feature: int, best: Plan) -> answers.Forced:
        name, case = list(self._problem.numbers)[feature], Case(self._case.capacities, forced=frozenset([feature]))
        forced = best if feature in self._problem.features[best.rows] else self._chooser.best(case)
        if forced is None:
            return answers.Forced(name, None, [], [], self._obstacle(case, "with it, the required features"))
        added, displaced = np.setdiff1d(forced.rows, best.rows), np.setdiff1d(best.rows, forced.rows)
        return answers.Forced(
            name, max(float(best.gain - forced.gain), 0.0), self._picks(added), self._picks(displaced), None
        )

    def _obstacle(self, case: Case, subject: str) -> str:
        """Why no set fits. It looks for one resource that falls short alone, and then beside the others."""
        problem, names = self._problem, list(case.capacities)
        for feature in sorted(problem.required | case.forced):
            if not problem.allowed[problem.features == feature].any():
                return f"{list(problem.numbers)[feature]!r} is excluded or needs something that is; allow that"
        for name, others in [*((name, []) for name in names), *((name, names[:k]) for k, name in enumerate(names))]:
            plan = self._chooser.least(name, None, case.lifted(*({*names} - {*others})))
            if plan and (need := problem.use(name, plan.rows)) > (capacity := exactly(case.capacities[name])):
                within = f" to stay within {' and '.join(others)}" if others else ""
                needed, short = (problem.resources.spell(name, float(each)) for each in (need, need - capacity))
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
