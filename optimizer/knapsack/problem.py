"""The integer program that picks the best variants within several capacities, and the greedy answer to it."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from optimizer.arrays import Floats, Indices
from optimizer.knapsack.amounts import Amounts


@dataclass(frozen=True)
class Knapsack:
    """Maximise gains·x over binary x, with one entry for each catalog row, such that

    - costs·x ≤ capacity for each resource;
    - only `allowed` rows are taken;
    - a feature has at most one of its rows, and a required feature exactly one;
    - for each (row, feature) in `requires`, the row is taken only if the feature is.

    Any amount may be negative, so the same program finds the least cost at which a gain is reached.
    """

    gains: Amounts
    costs: Sequence[Amounts]
    capacities: Sequence[Fraction]
    features: Indices
    required: Set[int]
    requires: Indices
    allowed: NDArray[np.bool_]

    @cached_property
    def limits(self) -> list[int]:
        """The capacities in each resource's own unit, within what any set could use."""
        reach = [costs.top * len(self.features) + 1 for costs in self.costs]
        limits = [capacity // costs.unit for costs, capacity in zip(self.costs, self.capacities, strict=True)]
        return [max(-most, min(limit, most)) for limit, most in zip(limits, reach, strict=True)]

    @cached_property
    def affordable(self) -> NDArray[np.bool_]:
        """The allowed rows that are not too dear by themselves."""
        rows = self.allowed.copy()
        for costs, limit in zip(self.costs, self.limits, strict=True):
            if costs.whole.min() >= 0:
                rows &= costs.whole <= limit
        return rows

    @cached_property
    def shares(self) -> Floats:
        """By row and resource: the share of the capacity that the row takes. For costs that are not negative."""
        rooms = [max(limit / costs.top, 1e-200) for costs, limit in zip(self.costs, self.limits, strict=True)]
        return np.reshape([costs.scaled for costs in self.costs], (-1, len(self.features))).T / rooms

    @cached_property
    def membership(self) -> sparse.csr_array:
        """By feature and row."""
        rows = np.arange(len(self.features))
        return sparse.csr_array((np.ones(len(rows)), (self.features, rows)))

    @cached_property
    def dependence(self) -> sparse.csr_array:
        """`requires` holds where this times x is at most 0."""
        dependants, needs = self.requires.T
        return sparse.eye_array(len(self.features), format="csr")[dependants] - self.membership[needs]

    @cached_property
    def cheapest(self) -> Indices:
        """Each feature's row that takes the least of the capacities, among the allowed ones if there are any."""
        order = np.lexsort((self.shares.sum(axis=1), ~self.affordable, self.features))
        return order[np.unique(self.features[order], return_index=True)[1]]

    def fits(self, rows: Indices) -> bool:
        """Whether a set meets every condition, exactly."""
        had = np.bincount(self.features[rows], minlength=self.features.max() + 1)
        dependants, needs = self.requires.T
        return bool(
            all(costs.whole[rows].sum() <= limit for costs, limit in zip(self.costs, self.limits, strict=True))
            and self.allowed[rows].all()
            and had.max() <= 1
            and had[list(self.required)].all()
            and had[needs[np.isin(dependants, rows)]].all()
        )

    def deciding(self, feature: int, had: bool) -> "Knapsack":
        """The part of the problem with a feature, or without it. No row then depends on it."""
        dependants, needs = self.requires.T
        allowed = self.allowed.copy()
        if not had:
            allowed[self.features == feature] = allowed[dependants[needs == feature]] = False
        requires = self.requires[(needs != feature) & allowed[dependants]]
        return replace(
            self, required=self.required | {feature} if had else self.required, requires=requires, allowed=allowed
        )

    def by_feature(self, rows: Indices) -> dict[int, int]:
        return dict(zip(self.features[rows].tolist(), rows.tolist(), strict=True))

    def with_needs(self, row: int, chosen: Mapping[int, int]) -> dict[int, int]:
        """By feature: a row, and the cheapest way to have all that it needs beyond what is `chosen`."""
        bundle, waiting = {}, [row]
        while waiting:
            row = waiting.pop()
            if (feature := int(self.features[row])) not in bundle and feature not in chosen:
                bundle[feature] = row
                waiting += [int(self.cheapest[need]) for need in self.needs.get(row, ())]
        return bundle

    @cached_property
    def needs(self) -> dict[int, list[int]]:
        """`requires`, as the features that each row needs."""
        needs: dict[int, list[int]] = {}
        for row, feature in self.requires.tolist():
            needs.setdefault(row, []).append(feature)
        return needs

    def ratios(self) -> Floats:
        """Each row's gain for the share of the capacities that it takes, with all that it needs."""
        prices = (own := self.shares.sum(axis=1)).copy()
        for row in self.needs:
            prices[row] = own[list(self.with_needs(row, {}).values())].sum()
        return self.gains.scaled / np.maximum(prices, 1e-200)

    def greedy(self, priorities: Floats) -> Indices | None:
        """The required features at their cheapest, then each row in turn if it fits. None if those do not fit."""
        order = np.argsort(-priorities, kind="stable")
        costs = np.reshape([each.whole for each in self.costs], (-1, len(order))).T.tolist()
        room, chosen = self.limits, dict[int, int]()
        wanted = order[(self.affordable & (self.gains.whole > 0))[order]]
        for row in [*self.cheapest[sorted(self.required)].tolist(), *wanted.tolist()]:
            bundle, left = self.with_needs(row, chosen), room
            for member in bundle.values():
                left = [free - cost for free, cost in zip(left, costs[member], strict=True)]
            if min(left, default=0) >= 0 and all(self.allowed[member] for member in bundle.values()):
                chosen |= bundle
                room = left
        rows = as_rows(chosen.values())
        return rows if self.fits(rows) else None

    def without_idle(self, rows: Indices) -> Indices:
        """Leave out rows that gain nothing and that nothing else needs."""
        return self.needed_by(rows[self.gains.whole[rows] > 0], rows)

    def needed_by(self, wanted: Indices, rows: Indices) -> Indices:
        """Those of `rows` that are wanted or required, or that one of these needs."""
        row_of = self.by_feature(rows)
        kept, waiting = set(), [*wanted.tolist(), *(row_of[feature] for feature in self.required & row_of.keys())]
        while waiting:
            if (row := waiting.pop()) not in kept:
                kept.add(row)
                waiting += [row_of[feature] for feature in self.needs.get(row, ()) if feature in row_of]
        return as_rows(kept)


def as_rows(rows: Iterable[int]) -> Indices:
    return np.array(sorted(rows), np.intp)
