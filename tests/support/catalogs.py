"""Seeded catalogs, and every set that one allows, by brute force in exact arithmetic."""

import itertools
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from colonnade import Budget, Variant


def exact(amount):
    return Fraction(repr(float(amount)))


def budget_of(instance, **settings):
    """From a published instance. One with groups takes exactly one item of each."""
    costs = [dict(enumerate(item)) for item in zip(*instance["costs"], strict=True)]
    groups = {item: f"g{k}" for k, group in enumerate(instance.get("groups", [])) for item in group}
    catalog = [
        Variant(groups.get(i, f"f{i}"), {f"r{r}": c for r, c in costs[i].items()}, f"v{i}", gain, i in groups)
        for i, gain in enumerate(instance["gains"])
    ]
    return Budget(catalog, {f"r{r}": most for r, most in enumerate(instance["capacities"])}, **settings)


def random_catalog(seed, gain=None, cost=None, required=0.1):
    """Six features with up to three variants, two resources, and chains and cycles of `requires`."""
    random = np.random.default_rng(seed)
    gain, cost = gain or (lambda random: random.integers(-1, 20)), cost or (lambda random: random.integers(10))
    return [
        Variant(
            f"f{feature}",
            {name: float(cost(random)) for name in "ab"},
            f"v{variant}",
            float(gain(random)),
            required=bool(random.random() < required),
            requires=[f"f{other}" for other in range(6) if random.random() < 0.1],
            excluded=bool(random.random() < 0.03),
        )
        for feature in range(6)
        for variant in range(random.integers(1, 4))
    ]


@dataclass
class Set:
    rows: list
    gain: Fraction
    usage: dict

    def within(self, capacities):
        return all(self.usage[name] <= exact(most) for name, most in capacities.items())

    def has(self, name):
        return any(name in (row.feature, row.variant) for row in self.rows)


def every_set(catalog):
    """Whatever the capacities."""
    features, resources = dict.fromkeys(row.feature for row in catalog), catalog[0].costs
    required, sets = {row.feature for row in catalog if row.required}, []
    amounts = {id(row): [exact(each) for each in (row.gain or 0, *row.costs.values())] for row in catalog}
    options = [[None, *(row for row in catalog if row.feature == name and not row.excluded)] for name in features]
    for choice in itertools.product(*options):
        rows = [row for row in choice if row]
        if required.union(*(row.requires for row in rows)) <= {row.feature for row in rows}:
            gain, *usage = (sum(amounts[id(row)][k] for row in rows) for k in range(1 + len(resources)))
            sets.append(Set(rows, gain, dict(zip(resources, usage, strict=True))))
    return sets


def best_gain(sets, capacities):
    return max((each.gain for each in sets if each.within(capacities)), default=None)


def set_of(picks, sets):
    """The one of `sets` that a result names. There is none if it breaks a rule of the catalog."""
    names = {(pick.feature, pick.variant) for pick in picks}
    [found] = [each for each in sets if {(row.feature, row.variant) for row in each.rows} == names]
    return found
