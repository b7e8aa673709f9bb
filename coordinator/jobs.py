"""What an analyst can ask for. Jobs are plain data, and check themselves when they are made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from coordinator.results import Ranked
from protocol.errors import ColonnadeError

Task = Literal["classification", "regression"]
Estimator = Literal["corrected", "plugin"]
Loss = Literal["squared", "logistic"]

_LARGEST = 1e300  # Sums of such amounts are still finite.
_LONGEST_NAME = 1000


def _require(condition: bool, rule: str) -> None:
    if not condition:
        raise ColonnadeError(rule)


def _one_of(option: str, value: str | None, choices: object) -> None:
    _require(value is None or value in get_args(choices), f"{option} must be {' or '.join(get_args(choices))}")


def _amount(what: str, value: float | None) -> None:
    _require(value is None or 0 <= value <= _LARGEST, f"{what} must be a finite number, 0 or more")


@dataclass(frozen=True)
class Variant:
    """One row of a catalog: one way of having a feature."""

    feature: str
    costs: Mapping[str, float]
    variant: str = "full"
    gain: float | None = None
    """None asks for the feature's relevance, measured at its site."""
    required: bool = False
    requires: Sequence[str] = ()

    def __post_init__(self) -> None:
        for resource, cost in self.costs.items():
            _amount(f"in the catalog, the {resource!r} cost of {self}", cost)
        _require(abs(self.gain or 0) <= _LARGEST, f"in the catalog, the gain of {self} must be a finite number")

    def __str__(self) -> str:
        return repr(self.feature) + ("" if self.variant == "full" else f" ({self.variant})")


@dataclass(frozen=True)
class Budget:
    """A catalog and the capacities that a selection from it must fit. Other resources are unlimited."""

    catalog: Sequence[Variant]
    capacities: Mapping[str, float]
    gap: float = 0.0
    time_limit: float | None = None

    def __post_init__(self) -> None:
        _require(len(self.catalog) > 0, "the catalog is empty; give it a row for each feature")
        _amount("--gap", self.gap)
        _amount("--time-limit", self.time_limit)
        for resource, capacity in self.limits.items():
            _amount(f"the capacity of {resource!r}", capacity)
            for row in self.catalog:
                _require(resource in row.costs, f"in the catalog, {row} has no {resource!r} cost; give it one")

    @property
    def limits(self) -> dict[str, float]:
        """The capacities, under the catalog's own spelling of each resource."""
        resources = self.resources
        spelling = {name.casefold(): name for name in resources} | {name: name for name in resources}
        limits = {}
        for given, capacity in self.capacities.items():
            name = spelling.get(given) or spelling.get(given.casefold())
            if name is None:
                known = ", ".join(resources) or "none"
                raise ColonnadeError(f"unknown resource {given!r}; name a catalog column of numbers alone ({known})")
            _require(name not in limits, f"the capacity of {name!r} is given twice; keep one")
            limits[name] = capacity
        return limits

    @property
    def features(self) -> list[str]:
        """Less those that some row requires, which may be fees."""
        needed = {name for row in self.catalog for name in row.requires}
        return [row.feature for row in self.catalog if row.feature not in needed]

    @property
    def resources(self) -> list[str]:
        return list(dict.fromkeys(resource for row in self.catalog for resource in row.costs))


@dataclass(frozen=True, kw_only=True)
class Job:
    """The label and the rows."""

    label: str
    holdout: float = 0.3
    task: Task | None = None

    def __post_init__(self) -> None:
        _require(0 < len(self.label) <= _LONGEST_NAME, f"--label must be a name of 1 to {_LONGEST_NAME:,} characters")
        _require(self.label.encode(errors="ignore").decode() == self.label, "--label is not valid text in UTF-8")
        _require(0 <= self.holdout < 1, "--holdout must be at least 0 and below 1")
        _one_of("--task", self.task, Task)

    @property
    def named_features(self) -> Sequence[str]:
        """Those that the sites must offer."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Check(Job):
    """Match the rows and compare the labels, and no more."""


@dataclass(frozen=True, kw_only=True)
class Measuring(Job):
    """How mutual information is estimated."""

    estimator: Estimator = "corrected"
    bins: int = 16

    def __post_init__(self) -> None:
        super().__post_init__()
        _one_of("--estimator", self.estimator, Estimator)
        _require(2 <= self.bins <= 250, "--bins must be from 2 to 250")


@dataclass(frozen=True, kw_only=True)
class Fitting(Job):
    """The objective. The label decides the loss by default, and the kind of job decides l2."""

    loss: Loss | None = None
    l1: float = 0.0
    l2: float | None = None
    max_rounds: int = 5000

    def __post_init__(self) -> None:
        super().__post_init__()
        _one_of("--loss", self.loss, Loss)
        _amount("--l1", self.l1)
        _amount("--l2", self.l2)
        _require(self.max_rounds >= 1, "--max-rounds must be 1 or more")


@dataclass(frozen=True, kw_only=True)
class Rank(Measuring):
    top: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.top >= 1, "--top must be 1 or more")


@dataclass(frozen=True, kw_only=True)
class Train(Fitting):
    """By default on every offered column, with no penalty."""

    features: Sequence[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        listed = self.features is None or (len(self.features) > 0 and not isinstance(self.features, str))
        _require(listed, "--features must be a list of one or more names")

    @property
    def named_features(self) -> Sequence[str]:
        return () if self.features is None else self.features


@dataclass(frozen=True, kw_only=True)
class Pruning(Fitting):
    """l2 is 1/n by default."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(self.holdout > 0, "pruning compares models on held-out rows; rank with --holdout above 0")


@dataclass(frozen=True, kw_only=True)
class Prune(Pruning):
    ranking: Sequence[Ranked]

    def __post_init__(self) -> None:
        super().__post_init__()
        _require(len(self.ranking) > 0, "there is nothing to prune; give a ranking")

    @property
    def named_features(self) -> Sequence[str]:
        return [entry.feature for entry in self.ranking]


@dataclass(frozen=True, kw_only=True)
class Select(Measuring):
    """Selection with the gains that the catalog leaves blank measured at the sites."""

    budget: Budget

    @property
    def named_features(self) -> Sequence[str]:
        return self.budget.features


@dataclass(frozen=True, kw_only=True)
class Run(Rank, Pruning):
    """Rank, prune and, given a budget, select."""

    top: int = 100
    budget: Budget | None = None

    @property
    def named_features(self) -> Sequence[str]:
        return self.budget.features if self.budget else ()
