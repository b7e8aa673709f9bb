"""A budget with every name resolved and every amount converted, from which the integer programs are built."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from coordinator.api.budget import Budget, Variant, at_row, needed_in, with_cost
from coordinator.selection.resources import BYTES, FEATURES, Resources, unlisted
from optimizer.arrays import Indices
from optimizer.knapsack.amounts import Amounts, exactly
from optimizer.knapsack.problem import Knapsack
from protocol.errors import ColonnadeError


@dataclass(frozen=True)
class Scenario:
    """One setting of the capacities, with any features that are forced in and any rows that are excluded."""

    capacities: Mapping[str, float]
    forced: frozenset[int] = frozenset()
    excluded: frozenset[int] = frozenset()

    def __hash__(self) -> int:
        return hash((frozenset(self.capacities.items()), self.forced, self.excluded))

    def within(self, other: "Scenario") -> bool:
        """Check whether `other` allows every set that this scenario allows."""
        tighter = all(self.capacities.get(name, np.inf) <= most for name, most in other.capacities.items())
        return tighter and self.forced >= other.forced and self.excluded >= other.excluded

    def with_limit(self, resource: str, capacity: float) -> "Scenario":
        return replace(self, capacities={**self.capacities, resource: capacity})

    def without_limit(self, *resources: str) -> "Scenario":
        return replace(self, capacities={k: most for k, most in self.capacities.items() if k not in resources})


class Problem:
    """A validated budget. Creating one raises `ColonnadeError` for any mistake in the budget."""

    def __init__(self, budget: Budget) -> None:
        if budget.catalog is None:
            raise ColonnadeError("there is no catalog; give --catalog FILE, or sites and --label to use their columns")
        self.budget, self.catalog = budget, _with_count(budget, budget.catalog)
        self.numbers = {name: k for k, name in enumerate(dict.fromkeys(row.feature for row in self.catalog))}
        self.features = np.array([self.numbers[row.feature] for row in self.catalog])
        _check_rows(self.catalog, self.numbers)
        self.resources = Resources(self.catalog)
        self.scenario = Scenario(self.resources.limits(budget.capacities))
        self.curves = dict(map(self._curve, budget.curve))
        if len(self.curves) < len(budget.curve):
            raise ColonnadeError("--curve names a resource twice; keep one")
        self.trade, self.least = ([*map(self.resources.get, names)] for names in (budget.trade, budget.least))
        if len({*self.trade}) == 1:
            raise ColonnadeError("--trade takes two different resources")
        self.prices = dict(map(self._price, budget.prices.items()))
        self.worth = {name: self._rows_named(name) for name in budget.worth}
        self.why = [self._feature(name) for name in budget.why]

        pairs = [(k, self.numbers[name]) for k, row in enumerate(self.catalog) for name in {*row.requires}]
        self._requires = np.array(sorted(pairs), np.intp).reshape(-1, 2)
        self.required = frozenset(self.numbers[row.feature] for row in self.catalog if row.required)
        self.required |= {self._feature(name) for name in budget.require}
        self.allowed = np.array([not row.excluded for row in self.catalog])
        for name in budget.exclude:
            self.allowed[list(self._rows_named(name))] = False
        dependants, needs = self._requires.T
        while (stranded := self.allowed[dependants] & ~np.isin(needs, self.features[self.allowed])).any():
            self.allowed[dependants[stranded]] = False

    @cached_property
    def costs(self) -> dict[str, Amounts]:
        return {name: Amounts.of(costs) for name, costs in self.resources.costs.items()}

    @property
    def loosest(self) -> Scenario:
        """A scenario that allows every set that any of the budget's questions might need."""
        scenario = self.scenario.without_limit(
            *self.trade, *self.least, *(name for name, ends in self.curves.items() if not ends)
        )
        for name, ends in self.curves.items():
            if ends and name in scenario.capacities:
                scenario = scenario.with_limit(name, max(*ends, scenario.capacities[name]))
        return scenario

    def knapsack(self, gains: Amounts, scenario: Scenario) -> Knapsack:
        allowed = self.allowed.copy()
        allowed[list(scenario.excluded)] = False
        costs, capacities = (
            [self.costs[name] for name in scenario.capacities],
            [*map(exactly, scenario.capacities.values())],
        )
        return Knapsack(
            gains, costs, capacities, self.features, self.required | scenario.forced, self._requires, allowed
        )

    def use(self, resource: str, rows: Indices) -> Fraction:
        return self.costs[resource].total(rows)

    def _feature(self, given: str) -> int:
        """Return a feature's number. Match its exact name, then ignore letter case, then ignore the site prefix."""
        for normalised in (str, str.casefold, lambda name: name.partition(".")[2].casefold()):
            wanted = given.strip() if normalised is str else given.strip().casefold()
            if len(found := [name for name in self.numbers if normalised(name) == wanted]) > 1:
                raise ColonnadeError(f"the feature name {given!r} is ambiguous; write {' or '.join(found[:5])}")
            if found:
                return self.numbers[found[0]]
        if given in (variants := {row.variant for row in self.catalog}):
            raise ColonnadeError(f"{given!r} is a variant; name a feature here")
        close = difflib.get_close_matches(given, [*self.numbers, *variants], n=1)
        hint = f"did you mean {close[0]!r}?" if close else "name one that is in the catalog"
        raise ColonnadeError(f"unknown feature or variant {given!r}; {hint}")

    def _rows_named(self, given: str) -> frozenset[int]:
        """Return the rows of the feature with this name, or else of all variants with this name."""
        rows = [k for k, row in enumerate(self.catalog) if row.variant.casefold() == given.strip().casefold()]
        if given in self.numbers or not rows:
            rows = np.flatnonzero(self.features == self._feature(given)).tolist()
        return frozenset(rows)

    def _curve(self, given: str) -> tuple[str, tuple[float, ...]]:
        """Parse NAME or NAME=FROM:TO into the resource and the curve's two ends, which may be absent."""
        name, equals, span = given.partition("=")
        name = self.resources.get(name)
        ends = [self.resources.amount(name, end, f"each end of --curve {name}") for end in span.split(":") if equals]
        if equals and not (len(ends) == 2 and ends[0] < ends[1]):
            raise ColonnadeError(f"--curve takes NAME or NAME=FROM:TO with FROM below TO, not {given!r}")
        return name, tuple(ends)

    def _price(self, given: tuple[str, float | str]) -> tuple[str, tuple[float, float]]:
        """Parse a price such as 20/TB into the resource, the money, and the amount that the money buys."""
        name, (price, _, unit) = self.resources.get(given[0]), str(given[1]).partition("/")
        if name not in self.scenario.capacities:
            raise ColonnadeError(f"{name!r} has a price but no limit; give it a --capacity")
        if not unit and name in self.resources.dimensions and name.casefold() != BYTES:
            raise ColonnadeError(f"say how much of {name!r} the price buys, as in 20/TB or 5/ms")
        unit = unit.strip() if unit.strip()[:1] in (*"0123456789.",) else f"1{unit.strip()}"
        step = self.resources.amount(name, unit, f"the amount of {name!r} that --price buys")
        try:
            money = float(price.strip().lstrip("$€£¥₹"))
        except ValueError:
            money = 0
        if not (0 < money < np.inf and step):
            raise ColonnadeError(f"the price of {name!r} must be a number above 0, such as 20 or 20/TB")
        return name, (money, step)


def _with_count(budget: Budget, catalog: Sequence[Variant]) -> Sequence[Variant]:
    """Add the built-in resource `features` if the budget uses it. Each row costs 1, except for fees."""
    if not unlisted(FEATURES, budget):
        return catalog
    fees = needed_in(catalog) - {row.feature for row in catalog if row.gain}
    return with_cost(catalog, FEATURES, {k: 1.0 for k, row in enumerate(catalog) if row.feature not in fees})


def _check_rows(catalog: Sequence[Variant], features: Mapping[str, int]) -> None:
    firsts: dict[tuple[str, str], int] = {}
    for position, row in enumerate(catalog):
        if (first := firsts.setdefault((row.feature, row.variant), position)) != position:
            raise ColonnadeError(f"{at_row(position, row)} repeats row {first + 1}; remove one, or name its variant")
        for name in row.requires:
            if name not in features:
                raise ColonnadeError(f"{at_row(position, row)} requires the unknown feature {name!r}; add its row")
