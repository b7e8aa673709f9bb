"""What a selection tells the analyst. The fields are the JSON's keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from coordinator.api.model import Metrics, Model
from coordinator.api.tabular import Tabular


@dataclass(frozen=True)
class Pick:
    feature: str
    variant: str


@dataclass(frozen=True)
class Choice(Pick):
    gain: float
    """After a search: what it adds to those listed before it."""
    costs: Mapping[str, float]


@dataclass(frozen=True)
class Outcome:
    """The set that answers one what-if."""

    gain: float
    gap: float | None
    """None for the result of a search."""
    usage: Mapping[str, float]
    selected: Sequence[Pick]
    validation: Metrics | None = None


@dataclass(frozen=True)
class Search:
    """The set is the best that a search found, and `gap` speaks only of the one that it started from."""

    explained: float
    """The share of the label's variance on the training rows."""
    start: Outcome
    """The proven best by each feature's own worth, added up. Its `gain` is what it is worth as a set."""
    start_sum: float


@dataclass(frozen=True)
class CurvePoint:
    capacity: float
    best: Outcome | None
    """None where the required features do not fit."""


@dataclass(frozen=True)
class Trade:
    resources: Sequence[str]
    points: Sequence[Outcome]
    """Each reaches the target, with more of the first resource and less of the second than the one before."""


@dataclass(frozen=True)
class Worth:
    name: str
    gain_without: float | None
    """None if the required features do not fit without it."""
    gain_added: float | None
    saved: Mapping[str, float]
    """Of each limited resource, at `gain_without`."""


@dataclass(frozen=True)
class Return:
    """On `unit` more of a resource for `price`, and on a `further` amount, which is at least a tenth more."""

    resource: str
    unit: float
    price: float
    gain: float
    gain_per_money: float
    further: float
    further_gain_per_money: float


@dataclass(frozen=True)
class Forced:
    feature: str
    gain_lost: float | None
    added: Sequence[Pick]
    displaced: Sequence[Pick]
    obstacle: str | None
    """Why it cannot be forced in."""


@dataclass(frozen=True, kw_only=True)
class Selection(Tabular):
    TABLES = "selected", "usage"

    selected: Sequence[Choice]
    gain: float
    usage: Mapping[str, float]
    capacities: Mapping[str, float]
    units: Mapping[str, str]
    """For the resources whose amounts are in B or s."""
    gap: float
    """Proven: no set that fits has a summed gain more than this share above the integer program's."""
    search: Search | None
    binding: Sequence[str]
    """The capacities without which a better set would fit or, if no one is such, those that bind together."""
    greedy: Mapping[str, float | None]
    target: float | None
    curves: Mapping[str, Sequence[CurvePoint]]
    trade: Trade | None
    least: Mapping[str, Outcome]
    worth: Sequence[Worth]
    returns: Sequence[Return]
    """Best first."""
    why: Sequence[Forced]
    model: Model | None = None
    """With sites: fitted on the selected variants, and scored on the validation rows."""
    validation: Metrics | None = None
