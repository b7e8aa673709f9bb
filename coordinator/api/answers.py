"""The parts of a selection's result. The field names are the keys of the JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from coordinator.api.model import Model
from coordinator.api.tabular import Tabular
from optimizer.evaluation.metrics import Metrics


@dataclass(frozen=True)
class Pick:
    """One variant of one feature."""

    feature: str
    variant: str


@dataclass(frozen=True)
class Choice(Pick):
    """A selected variant, with its gain and its costs."""

    gain: float
    """With joint gains, this is what the variant adds to those listed before it."""
    costs: Mapping[str, float]


@dataclass(frozen=True)
class Outcome:
    """The set that answers one what-if question."""

    gain: float
    gap: float | None
    """The proven optimality gap, or None for the result of a local search."""
    usage: Mapping[str, float]
    selected: Sequence[Pick]
    validation: Metrics | None = None


@dataclass(frozen=True)
class Search:
    """Details of the local search that is used with joint gains.

    The selected set is then the best that the search found, and `Selection.gap` applies only to its starting set.
    """

    explained: float
    """The share of the label's variance that the selected set explains on the training rows (R²)."""
    start: Outcome
    """The starting set, which has the highest sum of the features' own gains. Its `gain` is its joint gain."""
    start_sum: float
    """The sum of the features' own gains in the starting set."""


@dataclass(frozen=True)
class CurvePoint:
    """The best set at one capacity of a resource."""

    capacity: float
    best: Outcome | None
    """None if the required features do not fit in this capacity."""


@dataclass(frozen=True)
class Trade:
    """The Pareto frontier of two resources at the target gain."""

    resources: Sequence[str]
    points: Sequence[Outcome]
    """Sets that reach the target. Each uses more of the first resource and less of the second than the one before."""


@dataclass(frozen=True)
class Worth:
    """What a feature or a variant adds, compared with the best set that does without it."""

    name: str
    gain_without: float | None
    """None if the required features do not fit without it."""
    gain_added: float | None
    saved: Mapping[str, float]
    """How much less of each limited resource is needed to reach `gain_without` when it is available."""


@dataclass(frozen=True)
class Return:
    """The return on buying more of a resource.

    `gain` is what one more `unit` adds, and `price` is what that costs. One unit may be too little for another feature
    to fit, so the return is also measured over a `further` amount, which is at least a tenth of the capacity.
    """

    resource: str
    unit: float
    price: float
    gain: float
    gain_per_money: float
    further: float
    further_gain_per_money: float


@dataclass(frozen=True)
class Forced:
    """What would change if a feature were forced into the set."""

    feature: str
    gain_lost: float | None
    added: Sequence[Pick]
    displaced: Sequence[Pick]
    obstacle: str | None
    """Why the feature cannot be forced in, or None if it can."""


@dataclass(frozen=True, kw_only=True)
class Selection(Tabular):
    """The best set of variants within the capacities, and the answers to the budget's what-if questions."""

    TABLES = "selected", "usage"

    selected: Sequence[Choice]
    gain: float
    usage: Mapping[str, float]
    capacities: Mapping[str, float]
    units: Mapping[str, str]
    """The unit of each resource whose amounts are in bytes ("B"), seconds ("s") or bytes a second ("B/s")."""
    gap: float
    """The proven optimality gap: no set that fits beats the integer program's summed gain by more than this share."""
    search: Search | None
    binding: Sequence[str]
    """The capacities whose removal would let a better set fit. If no single one would, those that bind together."""
    greedy: Mapping[str, float | None]
    """The gains of two greedy heuristics, for comparison. None means that the heuristic found no set."""
    target: float | None
    curves: Mapping[str, Sequence[CurvePoint]]
    trade: Trade | None
    least: Mapping[str, Outcome]
    worth: Sequence[Worth]
    returns: Sequence[Return]
    """The return on each resource that has a price, best first."""
    why: Sequence[Forced]
    model: Model | None = None
    """A model fitted on the selected variants, if the job had sites. `validation` has its validation metrics."""
    validation: Metrics | None = None
