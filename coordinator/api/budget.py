"""A catalog, the capacities, and the questions about them. Plain data, which checks itself when it is made."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal

from coordinator.api.validation import LARGEST, amount, one_of, require
from protocol.columns import MAX_BITS
from protocol.errors import ColonnadeError

Amount = float | str
"""A number, or text with a unit, such as "2TB"."""
Gains = Literal["joint", "summed"]

MAX_ROWS = 1_000_000
MAX_QUESTIONS = 200


@dataclass(frozen=True)
class Variant:
    """One row of a catalog: one way of having a feature."""

    feature: str
    costs: Mapping[str, Amount]
    variant: str = "full"
    gain: float | None = None
    """None asks for it to be measured at the feature's site."""
    required: bool = False
    requires: Sequence[str] = ()
    excluded: bool = False
    quantise: int | None = None
    """The bits that the site keeps of each value."""

    def __str__(self) -> str:
        return repr(self.feature) + ("" if self.variant == "full" else f" ({self.variant})")


@dataclass(frozen=True)
class Budget:
    """A resource without a capacity is unlimited. Without a catalog, every column that the sites offer is a row."""

    catalog: Sequence[Variant] | None
    capacities: Mapping[str, Amount] = field(default_factory=dict)
    gap: float = 0.0
    time_limit: float | None = None
    """In seconds, for each solve."""
    _: KW_ONLY
    gains: Gains = "joint"
    """Whether measured gains are those of the set as a whole, or each feature's relevance, added up."""
    require: Sequence[str] = ()
    exclude: Sequence[str] = ()

    curve: Sequence[str] = ()
    """Resources to plot the gain against, each as NAME or NAME=FROM:TO."""
    trade: Sequence[str] = ()
    """Two resources to trade against each other at the target gain."""
    least: Sequence[str] = ()
    """Resources to find the least of that reaches the target gain."""
    target: float | None = None
    """By default, the gain of the best set."""
    points: int = 20
    worth: Sequence[str] = ()
    """Variants, or features such as a codec, to do without."""
    prices: Mapping[str, Amount] = field(default_factory=dict)
    """Of more capacity: a number for one unit, or text such as "20/TB"."""
    why: Sequence[str] = ()
    """Features to force in."""

    def __post_init__(self) -> None:
        amount("--gap", self.gap)
        amount("--time-limit", self.time_limit)
        one_of("--gains", self.gains, Gains)
        for name in ("require", "exclude", "curve", "trade", "least", "worth", "why"):
            require(not isinstance(getattr(self, name), str), f"{name} must be a list of names")
        asked = [*self.curve, *self.least, *self.worth, *self.prices, *self.why]
        require(len(asked) <= MAX_QUESTIONS, f"ask at most {MAX_QUESTIONS} questions at once")
        require(2 <= self.points <= MAX_QUESTIONS, f"--points must be from 2 to {MAX_QUESTIONS}")
        require(len({*self.trade}) == len(self.trade) in (0, 2), "--trade takes two resources, such as disk,ram")
        require(self.target is None or abs(self.target) <= LARGEST, "--target must be a finite number")
        require(self.target is None or bool(self.least or self.trade), "--target goes with --least or --trade")
        if self.catalog is not None:
            require(len(self.catalog) > 0, "the catalog is empty; give it a row for each feature")
            require(len(self.catalog) <= MAX_ROWS, f"the catalog is above the limit of {MAX_ROWS:,} rows")
            _check_rows(self.catalog)

    @property
    def features(self) -> list[str]:
        """Those that the sites must offer: all in the catalog but the ones that may be fees."""
        needed = needed_in(self.catalog or ())
        return [row.feature for row in self.catalog or () if row.feature not in needed]


def needed_in(catalog: Sequence[Variant]) -> set[str]:
    """The names that some row requires. Only these may be fees."""
    return {name for row in catalog for name in row.requires}


def with_cost(catalog: Sequence[Variant], resource: str, costs: Mapping[int, float]) -> list[Variant]:
    """Add a resource. `costs` is by position, and 0 for the other rows."""
    return [replace(row, costs={**row.costs, resource: costs.get(k, 0.0)}) for k, row in enumerate(catalog)]


def at_row(position: int, row: Variant) -> str:
    return f"in row {position + 1} of the catalog, {row}"


def _check_rows(catalog: Sequence[Variant]) -> None:
    for position, row in enumerate(catalog):
        if not abs(row.gain or 0) <= LARGEST:
            raise ColonnadeError(f"{at_row(position, row)} must have a finite number as its gain")
        if row.quantise is not None and row.quantise not in range(1, MAX_BITS + 1):
            raise ColonnadeError(
                f"{at_row(position, row)} must be quantised to a whole number of bits, 1 to {MAX_BITS}"
            )
        if isinstance(row.requires, str):
            raise ColonnadeError(f"{at_row(position, row)} must have a list of names as requires")
