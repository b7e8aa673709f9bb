"""A catalog's resources: their names as users type them, their units, and every row's cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from coordinator.api.budget import Amount, Budget, Variant, at_row
from coordinator.api.validation import LARGEST
from coordinator.selection import units
from protocol.errors import ColonnadeError

FEATURES, BYTES = "features", "bytes"
"""The built-in resources, which a catalog need not list."""


@dataclass
class _Column:
    unit: units.Unit
    """The unit of the column's plain numbers, if its name gives one."""
    dimension: str
    costs: list[float]
    first_missing: int | None = None
    """The first catalog row that has no cost in this column."""


class Resources:
    """The cost columns of a catalog.

    Amounts are converted to the unit in the resource's name, as in "disk (GB)", or else to bytes or seconds.
    """

    def __init__(self, catalog: Sequence[Variant]) -> None:
        self._catalog = catalog
        self._columns = {name: self._read(name) for name in dict.fromkeys(k for row in catalog for k in row.costs)}

    @property
    def costs(self) -> Mapping[str, Sequence[float]]:
        return {name: column.costs for name, column in self._columns.items()}

    @property
    def dimensions(self) -> dict[str, str]:
        """The dimension of each resource whose amounts were converted to bytes or seconds."""
        return {k: each.dimension for k, each in self._columns.items() if each.dimension and not each.unit.dimension}

    def find(self, given: str) -> str | None:
        for normalised in (str, str.casefold):
            for name in self._columns:
                if normalised(given.strip()) in map(normalised, (name, units.in_name(name)[0])):
                    return name
        return None

    def get(self, given: str) -> str:
        """Return the full name of a resource that the budget uses, and check that every row has a cost in it."""
        name = self.find(given)
        if name is None:
            known = ", ".join(self._columns) or "none"
            raise ColonnadeError(
                f"unknown resource {given!r}; name one of the --catalog's columns of numbers, "
                f"with or without units such as GB or ms ({known})"
            )
        if (missing := self._columns[name].first_missing) is not None:
            raise ColonnadeError(
                f"{at_row(missing, self._catalog[missing])} has no {name!r} cost; give it one, which may be 0"
            )
        return name

    def amount(self, name: str, given: Amount, what: str) -> float:
        return _convert(given, self._columns[name], what)[0]

    def limits(self, capacities: Mapping[str, Amount]) -> dict[str, float]:
        limits = {}
        for given, capacity in capacities.items():
            if (name := self.get(given)) in limits:
                raise ColonnadeError(f"the capacity of {name!r} is given twice; keep one")
            column, any_unit = self._columns[name], bool(self._columns[name].dimension)
            limits[name], has_unit = _convert(capacity, column, f"the capacity of {name!r}")
            if has_unit != any_unit and not column.unit.dimension and name.casefold() != BYTES:
                _check_scale(name, limits[name], column.costs)
        return limits

    def format_amount(self, name: str, amount: float) -> str:
        return units.format_amount(amount, self.dimensions.get(name, ""))

    def _read(self, name: str) -> _Column:
        unit = units.in_name(name)[1]
        column, first_plain, any_unit = _Column(unit, unit.dimension, []), None, False
        for position, row in enumerate(self._catalog):
            cost = row.costs.get(name)
            if cost is None:
                cost = 0.0
                if column.first_missing is None:
                    column.first_missing = position
            has_unit = False
            if isinstance(cost, str) or not 0 <= cost <= LARGEST:
                cost, has_unit = _convert(cost, column, f"{at_row(position, row)} has a {name!r} cost that")
            column.costs.append(float(cost))
            any_unit |= has_unit
            if first_plain is None and cost and not has_unit:
                first_plain = position
        if any_unit and first_plain is not None and not unit.dimension and name.casefold() != BYTES:
            where = at_row(first_plain, self._catalog[first_plain])
            raise ColonnadeError(f"{where} has a {name!r} cost without a unit, though others have one; add it")
        return column


def unlisted(resource: str, budget: Budget) -> bool:
    """Check whether a budget limits or asks about a resource that its catalog has no column for."""
    curves = [each.partition("=")[0] for each in budget.curve]
    asked = {name.strip().casefold() for name in (*budget.capacities, *curves, *budget.trade, *budget.least)}
    return resource in asked and all(name.casefold() != resource for row in budget.catalog or () for name in row.costs)


def _check_scale(name: str, capacity: float, costs: Sequence[float]) -> None:
    """Check a capacity against the costs when only one of the two has a unit.

    The plain numbers are taken to be bytes or seconds, unless that would put the capacity far from the costs.
    """
    positive = [cost for cost in costs if cost]
    if capacity and positive and not min(positive) <= capacity <= 1000 * sum(positive):
        raise ColonnadeError(
            f"the capacity and the costs of {name!r} are far apart, and only one side has a unit; "
            f"give both a unit, or name the column as in '{name} (GB)'"
        )


def _convert(given: Amount, column: _Column, what: str) -> tuple[float, bool]:
    """Return an amount in the column's unit, and whether it was written with a unit.

    The first unit that is seen decides the column's dimension.
    """
    number, unit = units.parse(given) or (Decimal("NaN"), units.Unit())
    value = float(number * unit.size / (column.unit.size if unit.dimension else 1))
    if not 0 <= value <= LARGEST:
        raise ColonnadeError(f"{what} must be a finite number, 0 or more, such as 64, 1.5GB or 20ms; not {given!r}")
    column.dimension = column.dimension or unit.dimension
    if unit.dimension not in ("", column.dimension):
        raise ColonnadeError(f"{what} must be in units of {column.dimension}, like the others; not {given!r}")
    return value + 0.0, bool(unit.dimension)
