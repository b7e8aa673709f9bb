"""The integer program that picks the best variants within several capacities, and a greedy heuristic for it.

It is a multidimensional multiple-choice knapsack problem with precedence constraints. A "row" is a row of the catalog,
that is, one variant of one feature. A "fee" is a feature that other rows require, such as a contract.
"""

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
        """The capacities as integers in each resource's own unit, clipped to the range that a set could use."""
        extremes = [costs.largest * len(self.features) + 1 for costs in self.costs]
        limits = [capacity // costs.unit for costs, capacity in zip(self.costs, self.capacities, strict=True)]
        return [max(-most, min(limit, most)) for limit, most in zip(limits, extremes, strict=True)]

    @cached_property
    def affordable(self) -> NDArray[np.bool_]:
        """A mask of the allowed rows that do not exceed any capacity by themselves."""
        rows = self.allowed.copy()
        for costs, limit in zip(self.costs, self.limits, strict=True):
            if costs.integers.min() >= 0:
                rows &= costs.integers <= limit
        return rows

    @cached_property
    def shares(self) -> Floats:
        """The share of each capacity that each row uses, shaped (rows, resources). Costs must not be negative."""
        rooms = [max(limit / costs.largest, 1e-200) for costs, limit in zip(self.costs, self.limits, strict=True)]
        return np.reshape([costs.scaled for costs in self.costs], (-1, len(self.features))).T / rooms

    @cached_property
    def membership(self) -> sparse.csr_array:
        """A 0/1 matrix, shaped (features, rows), that says which feature each row is a variant of."""
        rows = np.arange(len(self.features))
        return sparse.csr_array((np.ones(len(rows)), (self.features, rows)))

    @cached_property
    def precedence(self) -> sparse.csr_array:
        """The constraint matrix of `requires`, which x satisfies if `precedence @ x <= 0`."""
        dependants, needs = self.requires.T
        return sparse.eye_array(len(self.features), format="csr")[dependants] - self.membership[needs]

    @cached_property
    def cheapest(self) -> Indices:
        """For each feature, the row that uses the least of the capacities. Affordable rows are preferred."""
        order = np.lexsort((self.shares.sum(axis=1), ~self.affordable, self.features))
        return order[np.unique(self.features[order], return_index=True)[1]]

    def fits(self, rows: Indices) -> bool:
        """Check in exact arithmetic whether a set of rows satisfies every constraint."""
        counts = np.bincount(self.features[rows], minlength=self.features.max() + 1)
        dependants, needs = self.requires.T
        return bool(
            all(costs.integers[rows].sum() <= limit for costs, limit in zip(self.costs, self.limits, strict=True))
            and self.allowed[rows].all()
            and counts.max() <= 1
            and counts[list(self.required)].all()
            and counts[needs[np.isin(dependants, rows)]].all()
        )

    def branch_on(self, feature: int, included: bool) -> "Knapsack":
        """Return the subproblem in which `feature` is included, or the one in which it is excluded.

        Either way, no precedence constraint on that feature remains.
        """
        dependants, needs = self.requires.T
        allowed = self.allowed.copy()
        if not included:
            allowed[self.features == feature] = allowed[dependants[needs == feature]] = False
        requires = self.requires[(needs != feature) & allowed[dependants]]
        required = self.required | {feature} if included else self.required
        return replace(self, required=required, requires=requires, allowed=allowed)

    def by_feature(self, rows: Indices) -> dict[int, int]:
        return dict(zip(self.features[rows].tolist(), rows.tolist(), strict=True))

    def with_prerequisites(self, row: int, chosen: Mapping[int, int]) -> dict[int, int]:
        """Return `row` and the cheapest row of every feature that it needs, directly or not, keyed by feature.

        Features that are already in `chosen` are left out.
        """
        bundle, waiting = {}, [row]
        while waiting:
            row = waiting.pop()
            if (feature := int(self.features[row])) not in bundle and feature not in chosen:
                bundle[feature] = row
                waiting += [int(self.cheapest[need]) for need in self.needs.get(row, ())]
        return bundle

    @cached_property
    def needs(self) -> dict[int, list[int]]:
        """The features that each row requires directly, keyed by row."""
        needs: dict[int, list[int]] = {}
        for row, feature in self.requires.tolist():
            needs.setdefault(row, []).append(feature)
        return needs

    def ratios(self) -> Floats:
        """Return each row's gain divided by the share of the capacities that it and its prerequisites use."""
        total_shares = (own := self.shares.sum(axis=1)).copy()
        for row in self.needs:
            total_shares[row] = own[list(self.with_prerequisites(row, {}).values())].sum()
        return self.gains.scaled / np.maximum(total_shares, 1e-200)

    def greedy(self, priorities: Floats) -> Indices | None:
        """Take the cheapest rows of the required features, then every row that still fits, in order of priority.

        Return None if the required features do not fit.
        """
        order = np.argsort(-priorities, kind="stable")
        costs = np.reshape([each.integers for each in self.costs], (-1, len(order))).T.tolist()
        room, chosen = self.limits, dict[int, int]()
        wanted = order[(self.affordable & (self.gains.integers > 0))[order]]
        for row in [*self.cheapest[sorted(self.required)].tolist(), *wanted.tolist()]:
            bundle, left = self.with_prerequisites(row, chosen), room
            for member in bundle.values():
                left = [free - cost for free, cost in zip(left, costs[member], strict=True)]
            if min(left, default=0) >= 0 and all(self.allowed[member] for member in bundle.values()):
                chosen |= bundle
                room = left
        rows = as_rows(chosen.values())
        return rows if self.fits(rows) else None

    def without_useless(self, rows: Indices) -> Indices:
        """Remove the rows that gain nothing, unless they are required or another row needs them."""
        return self.needed_by(rows[self.gains.integers[rows] > 0], rows)

    def needed_by(self, wanted: Indices, rows: Indices) -> Indices:
        """Return those of `rows` that are in `wanted`, are required, or are prerequisites of either kind."""
        row_of = self.by_feature(rows)
        kept, waiting = set(), [*wanted.tolist(), *(row_of[feature] for feature in self.required & row_of.keys())]
        while waiting:
            if (row := waiting.pop()) not in kept:
                kept.add(row)
                waiting += [row_of[feature] for feature in self.needs.get(row, ()) if feature in row_of]
        return as_rows(kept)


def as_rows(rows: Iterable[int]) -> Indices:
    return np.array(sorted(rows), np.intp)
