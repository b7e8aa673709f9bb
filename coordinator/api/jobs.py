"""The jobs that an analyst can submit. A job is plain data, and validates its settings when it is created.

Each setting is described in the docstring of the class that introduces it, and `public` copies it to subclasses.
"""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from coordinator.api.budget import Budget
from coordinator.api.signatures import public
from coordinator.api.validation import amount, as_names, one_of, require

Task = Literal["classification", "regression"]
Estimator = Literal["corrected", "plugin"]
Criterion = Literal["mrmr", "miq", "jmi", "cmim"]
Loss = Literal["squared", "logistic"]
Auto = Literal["auto"]

SHARED = "shared"
"""In place of a site's name, the population of the rows that every site has."""

_LONGEST_NAME = 1000


@dataclass(frozen=True, kw_only=True)
class Job:
    """The settings that every job has: the label, and how the rows are split.

    Parameters
    ----------
    label : str
        The column to predict. At least one site must hold it.
    population : str
        The site whose labelled rows the job is about, or "shared" for the rows that every site has. By default it is
        the site with the most labelled rows.
    holdout : float
        The share of the rows that is kept out of ranking and training. Half of them are the validation rows, and half
        the test rows. With 0, every row is used for training.
    task : {"classification", "regression"}
        By default, the task is classification if the label is text or has at most 10 distinct whole values.
    group : str
        A column at some site, such as a household. Rows with the same value in it are held out together.
    date : str
        A date column at some site. The rows dated `cutoff` or later are held out. It cannot be used with `group`.
    cutoff : str, date or number
        The first date that is held out, such as "2026-01-31". It is required with `date`.
    only : str or list of str
        The sites that the job needs and uses. By default, all that there are when it is submitted.
    """

    label: str
    population: str | None = None
    holdout: float = 0.3
    task: Task | None = None
    group: str | None = None
    date: str | None = None
    cutoff: str | None = None
    only: Sequence[str] | None = None

    def __post_init__(self) -> None:
        for key in ("label", "population", "group", "date"):  # A DataFrame's columns may be numbered.
            if (name := getattr(self, key)) is not None:
                object.__setattr__(self, key, str(name))
        for key in ("features", "keep", "drop", "baseline"):
            if (names := getattr(self, key, None)) is not None:
                object.__setattr__(self, key, as_names(names))
        object.__setattr__(self, "only", as_sites(self.only))
        if self.cutoff is not None:  # It may come as a date, a time stamp or a number.
            object.__setattr__(self, "cutoff", str(self.cutoff).removesuffix(" 00:00:00"))
        for option, name in (
            ("--label", self.label),
            ("--population", self.population),
            ("--group", self.group),
            ("--date", self.date),
        ):
            if name is not None:
                require(0 < len(name) <= _LONGEST_NAME, f"{option} must be a name of 1 to {_LONGEST_NAME:,} characters")
                require(name.encode(errors="ignore").decode() == name, f"{option} is not valid text in UTF-8")
        require(0 <= self.holdout < 1, "--holdout must be at least 0 and below 1")
        one_of("--task", self.task, Task)
        require(not (self.group and self.date), "hold rows out by --group or by --date, not both")
        require((self.date is None) == (self.cutoff is None), "--date and --cutoff go together; give both or neither")
        require(self.holdout > 0 or not self.split, "--holdout 0 holds nothing out; leave out --group or --date")
        require(_is_cutoff(self.cutoff), "--cutoff must be a date such as 2026-01-31, or a number such as a year")

    @property
    def classes(self) -> bool | None:
        """Whether the label is a class. None means that the label's values decide."""
        return None if self.task is None else self.task == "classification"

    @property
    def split(self) -> str:
        """The group or date column that decides which rows are held out. It is empty if the ID decides."""
        return (self.group or self.date or "").strip()

    @property
    def patterns(self) -> Sequence[str]:
        """The names or patterns in the job's settings, each of which must match a feature."""
        return ()

    @property
    def named_features(self) -> Sequence[str]:
        """The features that the job names, which the sites must offer."""
        return ()


@dataclass(frozen=True, kw_only=True)
class Check(Job):
    """Match the rows across the sites and compare their labels, without ranking or training."""


@dataclass(frozen=True, kw_only=True)
class Measuring(Job):
    """The settings of jobs that estimate mutual information.

    Parameters
    ----------
    estimator : {"corrected", "plugin"}
        "corrected" subtracts the mutual information that is expected by chance. "plugin" is the plain estimate.
    bins : int
        The number of bins for each numeric column, from 2 to 250.
    """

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
        """Whether the criterion needs the mutual information of two features conditional on the label."""
        return False


@dataclass(frozen=True, kw_only=True)
class Fitting(Job):
    """The settings of jobs that fit a model.

    Parameters
    ----------
    loss : {"squared", "logistic"}
        By default, logistic for classification and squared for regression.
    l1 : float or "auto"
        The lasso penalty. "auto" chooses the one that does best on the validation rows.
    l2 : float or "auto"
        The ridge penalty, or "auto" as for `l1`. By default it is 0 in `train`, and 1/n for n training rows in `run`
        and `select`.
    max_rounds : int
        The most rounds of block updates. A fit that needs more fails.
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


@public()
@dataclass(frozen=True, kw_only=True)
class Rank(Measuring):
    """Rank the features by their relevance to the label and their redundancy, and flag those that may leak it.

    Parameters
    ----------
    top : int
        The number of features to rank.
    criterion : {"mrmr", "miq", "jmi", "cmim"}
        How a feature is scored against those already ranked. "jmi" and "cmim" also find features that matter only in
        combination.
    keep : str or list of str
        Features to rank first and never prune, even if they are flagged or match `drop`. Each is a name, or a pattern
        such as "bank.*".
    drop : str or list of str
        Features to leave out, as names or patterns.
    copies : bool
        Whether to list the near-copies of each ranked feature.
    """

    top: int = 20
    criterion: Criterion = "mrmr"
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    copies: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.top >= 1, "--top must be 1 or more")
        one_of("--criterion", self.criterion, Criterion)

    @property
    def corrected(self) -> bool:
        return super().corrected and self.criterion != "miq"

    @property
    def by_class(self) -> bool:
        return self.criterion in ("jmi", "cmim")

    @property
    def patterns(self) -> Sequence[str]:
        return [*self.keep, *self.drop]


@public()
@dataclass(frozen=True, kw_only=True)
class Train(Fitting):
    """Fit one linear or logistic model across the sites. By default it has no penalty.

    Parameters
    ----------
    features : str or list of str
        The features of the model. By default, every column that the sites offer.
    splines : bool
        Whether to give every numeric column spline terms, so that its effect can be non-linear.
    path : int
        The number of extra values of `l1` to fit, up to 200. They run from the value that makes every coefficient zero
        down to a thousandth of it.
    """

    features: Sequence[str] | None = None
    splines: bool = False
    path: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(0 <= self.path <= 200, "--path must be from 0 to 200")
        require(self.features is None or len(self.features) > 0, "--features must be a list of one or more names")

    @property
    def named_features(self) -> Sequence[str]:
        return () if self.features is None else self.features


@public()
@dataclass(frozen=True, kw_only=True)
class Select(Measuring, Fitting):
    """Select the best features that fit a budget, and fit a model on them.

    Gains that the catalog leaves blank are measured at the sites.

    Parameters
    ----------
    budget : Budget
        The catalog of features and costs, the capacities, and any what-if questions.
    """

    budget: Budget

    @property
    def named_features(self) -> Sequence[str]:
        return self.budget.features


@public()
@dataclass(frozen=True, kw_only=True)
class Run(Rank, Fitting):
    """Rank the features, prune them to a small model, and score it on the test rows.

    Features that are flagged as leaks are left out, unless they are in `keep`.

    Parameters
    ----------
    baseline : str or list of str
        The features in use today, as names or patterns such as "bank.*". They get a model of their own, which the
        chosen model is compared with.
    splines : bool
        Whether to try spline terms for numeric columns, so that their effects can be non-linear.
    budget : Budget
        If given, the job also selects the best features that fit this budget.
    """

    top: int = 100
    copies: bool = True
    baseline: Sequence[str] = ()
    splines: bool = True
    budget: Budget | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.holdout > 0, "pruning compares models on held-out rows; rank with --holdout above 0")

    @property
    def patterns(self) -> Sequence[str]:
        return [*super().patterns, *self.baseline]

    @property
    def named_features(self) -> Sequence[str]:
        return self.budget.features if self.budget else ()


@public()
@dataclass(frozen=True, kw_only=True)
class Predict:
    """Score new rows with a model that the sites have stored.

    Parameters
    ----------
    model : str
        The model's name, which is the `name` of a trained model, such as `result.model.name`.
    only : str or list of str
        The sites that may be asked, which must include the model's. Only the model's own are ever needed.
    """

    model: str
    only: Sequence[str] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "only", as_sites(self.only))
        named = isinstance(self.model, str) and re.fullmatch("[0-9a-f]{12}", self.model) is not None
        require(named, "a model's name is 12 hexadecimal digits; take it from the result that holds the model")


def as_sites(only: Sequence[str] | None) -> Sequence[str] | None:
    """Check the setting `only`, which may be a single name."""
    if only is None:
        return None
    names = as_names(only)
    require(len(names) > 0, "--only must name one or more sites")
    return names


def _is_cutoff(text: str | None) -> bool:
    if text is None or re.fullmatch(r"-?\d{1,20}(\.\d{1,20})?", text, re.ASCII):
        return True
    try:
        return datetime.date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False
