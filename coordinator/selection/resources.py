"""A catalog's resources: their names as users type them, their units, and every row's cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from coordinator.api.budget import Amount, Budget, Variant, at_row
from coordinator.api.validation import LARGEST
from coordinator.selection import units
from protocol.errors import ColonnadeError

FEATURES, BYTES = "features", "bytes"
"""Resources that a catalog need not list."""


@dataclass
class _Column:
    unit: units.Unit
    """That of its plain numbers, if its name gives one."""
    dimension: str
    costs: list[float]
    first_gap: int | None = None


class Resources:
    """Amounts are in the unit that a resource's name gives, or else in bytes or seconds."""

    def __init__(self, catalog: Sequence[Variant]) -> None:
        self._catalog = catalog
        self._columns = {name: self._read(name) for name in dict.fromkeys(k for row in catalog for k in row.costs)}

    @property
    def costs(self) -> Mapping[str, Sequence[float]]:
        return {name: column.costs for name, column in self._columns.items()}

    @property
    def dimensions(self) -> dict[str, str]:
        """Of those whose amounts are in bytes or seconds."""
        return {k: each.dimension for k, each in self._columns.items() if each.dimension and not each.unit.dimension}

    def find(self, given: str) -> str | None:
        for normalised in (str, str.casefold):
            for name in self._columns:
                if normalised(given.strip()) in map(normalised, (name, units.in_name(name)[0])):
                    return name
        return None

    def get(self, given: str) -> str:
        """A resource that is asked about, so every row must have a cost in it."""
        name = self.find(given)
        if name is None:
            known = ", ".join(self._columns) or "none"
            raise ColonnadeError(
                f"unknown resource {given!r}; name one of the --catalog's columns of numbers, "
                f"with or without units such as GB or ms ({known})"
            )
        if (gap := self._columns[name].first_gap) is not None:
            raise ColonnadeError(f"{at_row(gap, self._catalog[gap])} has no {name!r} cost; give it one, if only 0")
        return name

    def amount(self, name: str, given: Amount, what: str) -> float:
        return _convert(given, self._columns[name], what)[0]

    def limits(self, capacities: Mapping[str, Amount]) -> dict[str, float]:
        limits = {}
        for given, capacity in capacities.items():
            if (name := self.get(given)) in limits:
                raise ColonnadeError(f"the capacity of {name!r} is given twice; keep one")
            column, spelled = self._columns[name], bool(self._columns[name].dimension)
            limits[name], has_unit = _convert(capacity, column, f"the capacity of {name!r}")
            if has_unit != spelled and not column.unit.dimension and name.casefold() != BYTES:
                _check_scale(name, limits[name], column.costs)
        return limits

    def spell(self, name: str, amount: float) -> str:
        return units.spell(amount, self.dimensions.get(name, ""))

    def _read(self, name: str) -> _Column:
        unit = units.in_name(name)[1]
        column, plain, spelled = _Column(unit, unit.dimension, []), None, False
        for position, row in enumerate(self._catalog):
            cost = row.costs.get(name)
            if cost is None:
                cost, column.first_gap = 0.0, position if column.first_gap is None else column.first_gap
            has_unit = False
            if isinstance(cost, str) or not 0 <= cost <= LARGEST:
                cost, has_unit = _convert(cost, column, f"{at_row(position, row)} has a {name!r} cost that")
            column.costs.append(float(cost))
            spelled |= has_unit
            plain = position if plain is None and cost and not has_unit else plain
        if spelled and plain is not None and not unit.dimension and name.casefold() != BYTES:
            where = at_row(plain, self._catalog[plain])
            raise ColonnadeError(f"{where} has a {name!r} cost without a unit, though others have one; add it")
        return column


def unlisted(resource: str, budget: Budget) -> bool:
    """Whether a budget limits or asks about a resource that its catalog has no column for."""
    curves = [each.partition("=")[0] for each in budget.curve]
    asked = {name.strip().casefold() for name in (*budget.capacities, *curves, *budget.trade, *budget.least)}
    return resource in asked and all(name.casefold() != resource for row in budget.catalog or () for name in row.costs)


def _check_scale(name: str, capacity: float, costs: Sequence[float]) -> None:
    """One side has no unit. Bytes or seconds are taken for it, unless that would make the limit absurd."""
    positive = [cost for cost in costs if cost]
    if capacity and positive and not min(positive) <= capacity <= 1000 * sum(positive):
        raise ColonnadeError(
            f"the capacity and the costs of {name!r} are far apart, and only one side has a unit; "
            f"give both a unit, or name the column as in '{name} (GB)'"
        )


def _convert(given: Amount, column: _Column, what: str) -> tuple[float, bool]:
    """The amount, and whether it came with a unit. The first unit settles what a column measures."""
    number, unit = units.parse(given) or (Decimal("NaN"), units.Unit())
    value = float(number * unit.size / (column.unit.size if unit.dimension else 1))
    if not 0 <= value <= LARGEST:
        raise ColonnadeError(f"{what} must be a finite number, 0 or more, such as 64, 1.5GB or 20ms; not {given!r}")
    column.dimension = column.dimension or unit.dimension
    if unit.dimension not in ("", column.dimension):
        raise ColonnadeError(f"{what} must be in units of {column.dimension}, like the others; not {given!r}")
    return value + 0.0, bool(unit.dimension)
