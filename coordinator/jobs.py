"""What an analyst can ask for. Jobs are plain data, and check themselves when they are made."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from coordinator.results import Ranked
from coordinator.rules import amount, one_of, require
from coordinator.selection.budget import Budget

Task = Literal["classification", "regression"]
Estimator = Literal["corrected", "plugin"]
Loss = Literal["squared", "logistic"]

_LONGEST_NAME = 1000


@dataclass(frozen=True, kw_only=True)
class Job:
    """The label and the rows."""

    label: str
    holdout: float = 0.3
    task: Task | None = None

    def __post_init__(self) -> None:
        require(0 < len(self.label) <= _LONGEST_NAME, f"--label must be a name of 1 to {_LONGEST_NAME:,} characters")
        require(self.label.encode(errors="ignore").decode() == self.label, "--label is not valid text in UTF-8")
        require(0 <= self.holdout < 1, "--holdout must be at least 0 and below 1")
        one_of("--task", self.task, Task)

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
        one_of("--estimator", self.estimator, Estimator)
        require(2 <= self.bins <= 250, "--bins must be from 2 to 250")


@dataclass(frozen=True, kw_only=True)
class Fitting(Job):
    """The objective. The label decides the loss by default, and the kind of job decides l2."""

    loss: Loss | None = None
    l1: float = 0.0
    l2: float | None = None
    max_rounds: int = 5000

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("--loss", self.loss, Loss)
        amount("--l1", self.l1)
        amount("--l2", self.l2)
        require(self.max_rounds >= 1, "--max-rounds must be 1 or more")


@dataclass(frozen=True, kw_only=True)
class Rank(Measuring):
    top: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.top >= 1, "--top must be 1 or more")


@dataclass(frozen=True, kw_only=True)
class Train(Fitting):
    """By default on every offered column, with no penalty."""

    features: Sequence[str] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        listed = self.features is None or (len(self.features) > 0 and not isinstance(self.features, str))
        require(listed, "--features must be a list of one or more names")

    @property
    def named_features(self) -> Sequence[str]:
        return () if self.features is None else self.features


@dataclass(frozen=True, kw_only=True)
class Pruning(Fitting):
    """l2 is 1/n by default."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.holdout > 0, "pruning compares models on held-out rows; rank with --holdout above 0")


@dataclass(frozen=True, kw_only=True)
class Prune(Pruning):
    ranking: Sequence[Ranked]

    def __post_init__(self) -> None:
        super().__post_init__()
        require(len(self.ranking) > 0, "there is nothing to prune; give a ranking")

    @property
    def named_features(self) -> Sequence[str]:
        return [entry.feature for entry in self.ranking]


@dataclass(frozen=True, kw_only=True)
class Select(Measuring, Fitting):
    """Selection with blank gains measured at the sites, and a model of the chosen set. l2 is 1/n by default."""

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
