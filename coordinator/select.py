"""Picks the best set from a catalog that fits the capacities."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from multiprocessing.pool import ThreadPool

import numpy as np

from coordinator.features import Feature, Features
from coordinator.jobs import Budget, Variant
from coordinator.results import Choice, Selection
from optimizer.information import BIT
from protocol.errors import ColonnadeError


def gains_wanted(budget: Budget, features: Features) -> list[Feature]:
    """The features whose gain the catalog leaves to be measured."""
    found = (features.find(row.feature) for row in budget.catalog if row.gain is None)
    return [feature for feature in dict.fromkeys(found) if feature]


def with_measured_gains(budget: Budget, features: Features, relevance: Mapping[Feature, int]) -> Budget:
    """Give every feature its full name, and every blank gain the feature's relevance in bits.

    A name that no site offers must be one that some row requires, such as a fee.
    """
    needed = {name for row in budget.catalog for name in row.requires}

    def full_name(name: str) -> str:
        return name if name in needed and not features.find(name) else features.get(name).name

    def measured(row: Variant) -> Variant:
        feature = features.find(row.feature)
        gain = relevance[feature] / BIT if row.gain is None and feature else row.gain or 0.0
        return replace(row, feature=full_name(row.feature), gain=gain, requires=[*map(full_name, row.requires)])

    return replace(budget, catalog=[measured(row) for row in budget.catalog])


def select(budget: Budget) -> Selection:
    """Solve the integer program on the catalog's gains."""
    from optimizer.knapsack import Knapsack, Outcome, total  # CVXPY is slow to import.

    catalog, limits = budget.catalog, budget.limits
    number = {name: position for position, name in enumerate(dict.fromkeys(row.feature for row in catalog))}
    _check(budget)
    knapsack = Knapsack(
        gains=np.array([row.gain or 0.0 for row in catalog]),
        costs=np.array([[row.costs[name] for row in catalog] for name in limits], float).reshape(-1, len(catalog)),
        capacities=np.array(list(limits.values()), float),
        features=np.array([number[row.feature] for row in catalog]),
        required=sorted({number[row.feature] for row in catalog if row.required}),
        requires=[(position, number[name]) for position, row in enumerate(catalog) for name in row.requires],
    )
    seconds = np.inf if budget.time_limit is None else budget.time_limit
    # HiGHS does not return to Python until it is done. Waiting for it from outside lets Ctrl-C through.
    with ThreadPool(1) as solver:
        solution = solver.apply(knapsack.solve, (budget.gap, seconds))
    if solution.outcome is Outcome.OUT_OF_TIME:
        raise ColonnadeError("no set was found within the time limit; raise --time-limit")
    if solution.outcome is Outcome.IMPOSSIBLE:
        for position, (name, capacity) in enumerate(limits.items()):
            if (short := knapsack.least_use(position) - total([capacity])) > 0:
                raise ColonnadeError(
                    f"the required features need {float(short + total([capacity])):.15g} of {name!r}, which is "
                    f"{float(short):.15g} above its capacity; raise --capacity {name}, or require fewer"
                )
        raise ColonnadeError(
            f"no variants of the required features fit {' and '.join(limits)} together; "
            "raise a --capacity, or require fewer"
        )
    rows = [catalog[position] for position in solution.rows]
    return Selection(
        selected=[Choice(row.feature, row.variant, row.gain or 0.0, row.costs) for row in rows],
        gain=float(total(row.gain or 0.0 for row in rows)),
        usage={name: float(total(row.costs.get(name, 0.0) for row in rows)) for name in budget.resources},
        capacities=limits,
        gap=solution.gap,
    )


def _check(budget: Budget) -> None:
    listed = {row.feature for row in budget.catalog}
    needed = {name for row in budget.catalog for name in row.requires}
    rows = Counter((row.feature, row.variant) for row in budget.catalog)
    for row in budget.catalog:
        if rows[row.feature, row.variant] > 1:
            raise ColonnadeError(f"the catalog lists {row} twice; remove one row, or name its variant")
        if unknown := [name for name in row.requires if name not in listed]:
            raise ColonnadeError(f"in the catalog, {row} requires the unknown feature {unknown[0]!r}; add its row")
        if row.gain is None and row.feature not in needed:
            raise ColonnadeError(
                f"in the catalog, {row} has no gain; give one, or measure it with --label and --site or --federation"
            )
