"""What an analyst can ask for. Jobs are plain data, and check themselves when they are made."""

import datetime
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from coordinator.api.budget import Budget
from coordinator.api.validation import amount, one_of, require

Task = Literal["classification", "regression"]
Estimator = Literal["corrected", "plugin"]
Criterion = Literal["mrmr", "miq", "jmi", "cmim"]
Loss = Literal["squared", "logistic"]
Auto = Literal["auto"]

_LONGEST_NAME = 1000


@dataclass(frozen=True, kw_only=True)
class Job:
    """The label and the rows."""

    label: str
    holdout: float = 0.3
    task: Task | None = None
    group: str | None = None
    """A site's column. Rows that share its value fall in the same row set."""
    date: str | None = None
    """A site's column. Rows in which it is `cutoff` or later are held out."""
    cutoff: str | None = None

    def __post_init__(self) -> None:
        for key in ("label", "group", "date", "features", "keep", "drop", "baseline"):
            if (names := getattr(self, key, None)) is not None:
                object.__setattr__(self, key, _as_text(names))
        if self.cutoff is not None:  # It may come as a date, a time stamp or a number.
            object.__setattr__(self, "cutoff", str(self.cutoff).removesuffix(" 00:00:00"))
        for option, name in (("--label", self.label), ("--group", self.group), ("--date", self.date)):
            if name is not None:
                require(0 < len(name) <= _LONGEST_NAME, f"{option} must be a name of 1 to {_LONGEST_NAME:,} characters")
                require(name.encode(errors="ignore").decode() == name, f"{option} is not valid text in UTF-8")
        require(0 <= self.holdout < 1, "--holdout must be at least 0 and below 1")
        one_of("--task", self.task, Task)
        require(not (self.group and self.date), "hold rows out by --group or by --date, not both")
        require((self.date is None) == (self.cutoff is None), "--date and --cutoff go together")
        require(self.holdout > 0 or not self.split, "--holdout 0 holds nothing out; leave out --group or --date")
        require(_is_cutoff(self.cutoff), "--cutoff must be a date such as 2026-01-31, or a number such as a year")

    @property
    def classes(self) -> bool | None:
        """None leaves it to the label's values."""
        return None if self.task is None else self.task == "classification"

    @property
    def split(self) -> str:
        """The column that decides the row sets, if it is not the ID."""
        return (self.group or self.date or "").strip()

    @property
    def patterns(self) -> Sequence[str]:
        """Names or patterns, each of which must match a feature."""
        return ()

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

    @property
    def corrected(self) -> bool:
        return self.estimator == "corrected"

    @property
    def by_class(self) -> bool:
        """Whether pairs are measured within the label's classes."""
        return False


@dataclass(frozen=True, kw_only=True)
class Fitting(Job):
    """The objective. The label decides the loss by default, and the kind of job decides l2.

    A penalty of "auto" is chosen on the validation rows.
    """

    loss: Loss | None = None
    l1: float | Auto = 0.0
    l2: float | Auto | None = None
    max_rounds: int = 5000

    def __post_init__(self) -> None:
        super().__post_init__()
        one_of("--loss", self.loss, Loss)
        for option, penalty in (("--l1", self.l1), ("--l2", self.l2)):
            if penalty == "auto":
                require(self.holdout > 0, f"{option} auto is chosen on held-out rows; set --holdout above 0")
            else:
                amount(option, penalty)
        require(self.max_rounds >= 1, "--max-rounds must be 1 or more")


@dataclass(frozen=True, kw_only=True)
class Rank(Measuring):
    top: int = 20
    criterion: Criterion = "mrmr"
    keep: Sequence[str] = ()
    """Ranked first, and in every pruned model, even if flagged or matched by `drop`."""
    drop: Sequence[str] = ()
    copies: bool = False
    """Whether to look for each ranked feature's near-copies."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.top >= 1, "--top must be 1 or more")
        one_of("--criterion", self.criterion, Criterion)
        require(not isinstance(self.keep, str) and not isinstance(self.drop, str), "keep and drop are lists of names")

    @property
    def corrected(self) -> bool:
        return super().corrected and self.criterion != "miq"

    @property
    def by_class(self) -> bool:
        return self.criterion in ("jmi", "cmim")

    @property
    def patterns(self) -> Sequence[str]:
        return [*self.keep, *self.drop]


@dataclass(frozen=True, kw_only=True)
class Train(Fitting):
    """By default on every offered column, with no penalty."""

    features: Sequence[str] | None = None
    splines: bool = False
    """Whether every column of numbers may bend."""
    path: int = 0
    """How many more values of l1 to fit, from the one that zeroes every coefficient down to a thousandth of it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.path <= 200, "--path must be from 0 to 200")
        listed = self.features is None or (len(self.features) > 0 and not isinstance(self.features, str))
        require(listed, "--features must be a list of one or more names")

    @property
    def named_features(self) -> Sequence[str]:
        return () if self.features is None else self.features


@dataclass(frozen=True, kw_only=True)
class Select(Measuring, Fitting):
    """Selection with blank gains measured at the sites, and a model of the chosen set. l2 is 1/n by default."""

    budget: Budget

    @property
    def named_features(self) -> Sequence[str]:
        return self.budget.features


@dataclass(frozen=True, kw_only=True)
class Run(Rank, Fitting):
    """Rank without the flagged features, prune and, given a budget, select. l2 is 1/n by default."""

    top: int = 100
    copies: bool = True
    baseline: Sequence[str] = ()
    """Today's features, which get a model of their own."""
    splines: bool = True
    """Whether to try them."""
    budget: Budget | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.holdout > 0, "pruning compares models on held-out rows; rank with --holdout above 0")
        require(not isinstance(self.baseline, str), "baseline is a list of names")

    @property
    def patterns(self) -> Sequence[str]:
        return [*super().patterns, *self.baseline]

    @property
    def named_features(self) -> Sequence[str]:
        return self.budget.features if self.budget else ()


@dataclass(frozen=True, kw_only=True)
class Predict:
    """Score new rows with a model that the sites have stored."""

    model: str
    """Its name, as the result that holds it gives it."""

    def __post_init__(self) -> None:
        named = isinstance(self.model, str) and re.fullmatch("[0-9a-f]{12}", self.model) is not None
        require(named, "a model's name is 12 hexadecimal digits, as a result gives it")


def _as_text(names: Any) -> str | list[str]:
    """A frame's columns may be numbered, and its index of them is as good as a list."""
    return [*map(str, names)] if isinstance(names, Iterable) and not isinstance(names, str) else str(names)


def _is_cutoff(text: str | None) -> bool:
    if text is None or re.fullmatch(r"-?\d{1,20}(\.\d{1,20})?", text, re.ASCII):
        return True
    try:
        return datetime.date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False
