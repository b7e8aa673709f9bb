"""The input of a selection: a catalog, the capacities, and what-if questions. It is validated when it is created."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal

from coordinator.api.signatures import public
from coordinator.api.validation import LARGEST, amount, as_names, one_of, require
from protocol.columns import MAX_BITS
from protocol.errors import ColonnadeError

Amount = float | str
"""A number, or text with a unit, such as "2TB"."""
Gains = Literal["joint", "summed"]

MAX_ROWS = 1_000_000
MAX_QUESTIONS = 200


@public()
@dataclass(frozen=True)
class Variant:
    """One row of a catalog: one form in which a feature can be had, with its costs.

    Parameters
    ----------
    feature : str
        The feature's name. A row that other rows require may instead be a fee, such as a contract.
    costs : dict of str to float or str
        How much of each resource it uses: a number, or text with a unit such as "2GB".
    variant : str
        The name of this form of the feature. At most one variant of a feature is selected.
    gain : float
        What selecting it is worth. By default, the gain is measured at the feature's site.
    required : bool
        Whether it must be selected.
    requires : str or list of str
        The features or fees that must be selected along with it.
    excluded : bool
        Whether it must not be selected.
    quantise : int
        The number of bits that the site keeps of each value. By default, values are kept as they are.
    """

    feature: str
    costs: Mapping[str, Amount]
    variant: str = "full"
    gain: float | None = None
    required: bool = False
    requires: Sequence[str] = ()
    excluded: bool = False
    quantise: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.requires, str):
            object.__setattr__(self, "requires", [self.requires])

    def __str__(self) -> str:
        return repr(self.feature) + ("" if self.variant == "full" else f" ({self.variant})")


@public()
@dataclass(frozen=True)
class Budget:
    """A catalog of features, the capacities that a selection must fit, and what-if questions about them.

    Parameters
    ----------
    catalog : list of Variant or None
        The candidates, as `read_catalog` returns them. With None, every column that the sites offer is a candidate.
    capacities : dict of str to float or str
        The limit on each resource: a number, or text with a unit such as "2TB". Other resources are unlimited.
    gap : float
        The relative optimality gap. Each solve stops once its gain is proven to be within this share of the best.
    time_limit : float
        The seconds after which each solve stops with the best set found so far.
    gains : {"joint", "summed"}
        How gains are measured at the sites. "joint" measures the selected set as a whole, and "summed" adds up the
        relevance of each feature.
    require : str or list of str
        Features that must be selected.
    exclude : str or list of str
        Features or variants that must not be selected.
    curve : str or list of str
        Resources for which to compute the best gain over a range of capacities, each as "NAME" or "NAME=FROM:TO".
    trade : list of str
        Two resources. For each amount of the first, find the least of the second that reaches `target`.
    least : str or list of str
        Resources for which to find the smallest capacity that reaches `target`.
    target : float
        The gain that `trade` and `least` must reach. By default, the gain of the best set.
    points : int
        The number of points on each curve, from 2 to 200.
    worth : str or list of str
        Variants, or features such as a codec, to value by comparing the best sets with and without them.
    prices : dict of str to float or str
        The price of more of each resource: a number for one unit, or text such as "20/TB". The resources are ranked by
        the gain from one more unit, divided by its price.
    why : str or list of str
        Features for which to find the gain that forcing them in would lose, and what they would displace.
    """

    catalog: Sequence[Variant] | None
    capacities: Mapping[str, Amount] = field(default_factory=dict)
    gap: float = 0.0
    time_limit: float | None = None
    _: KW_ONLY
    gains: Gains = "joint"
    require: Sequence[str] = ()
    exclude: Sequence[str] = ()

    curve: Sequence[str] = ()
    trade: Sequence[str] = ()
    least: Sequence[str] = ()
    target: float | None = None
    points: int = 20
    worth: Sequence[str] = ()
    prices: Mapping[str, Amount] = field(default_factory=dict)
    why: Sequence[str] = ()

    def __post_init__(self) -> None:
        amount("--gap", self.gap)
        amount("--time-limit", self.time_limit)
        one_of("--gains", self.gains, Gains)
        for name in ("require", "exclude", "curve", "trade", "least", "worth", "why"):
            object.__setattr__(self, name, as_names(getattr(self, name)))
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
        """The features that the sites must offer: every row of the catalog, except those that may be fees."""
        needed = needed_in(self.catalog or ())
        return [row.feature for row in self.catalog or () if row.feature not in needed]


def needed_in(catalog: Sequence[Variant]) -> set[str]:
    """Return the names that some row requires. Only these may be fees rather than columns at a site."""
    return {name for row in catalog for name in row.requires}


def with_cost(catalog: Sequence[Variant], resource: str, costs: Mapping[int, float]) -> list[Variant]:
    """Return the catalog with one more resource. `costs` is keyed by row position, and other rows cost 0."""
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
