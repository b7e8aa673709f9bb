"""What an analyst gets back: names, scores, coefficients, metrics and counts. The fields are the JSON's keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from coordinator.api.answers import Selection
from coordinator.api.model import Model, StandardErrors
from coordinator.api.tabular import Tabular
from optimizer.evaluation.metrics import Metrics
from optimizer.evaluation.signal import Signal


@dataclass(frozen=True)
class Coverage:
    """A site's table, and how much of the job it covers."""

    site: str
    rows: int
    without_id: int
    without_label: int
    columns: int
    holds_label: bool
    known: int | None = None
    """The job's rows that it knows. Results of format 1 did not record it, since every site knew them all."""
    label_where_known: float | None = None
    label_where_absent: float | None = None
    """For a partner that lacks some training rows: the alignment's `label_statistic`, on each part of those rows."""


@dataclass(frozen=True)
class Alignment:
    sites: Sequence[Coverage]
    shared: int
    """The job's rows."""
    training: int
    validation: int
    test: int
    population: str = "shared"
    """The site whose rows the job is about, or "shared" for those that all sites have."""
    label_statistic: str | None = None
    """What the sites' `label_where_known` measures: "mean", or the share of a class."""


@dataclass(frozen=True)
class CheckResult:
    sites: Sequence[Coverage]
    shared: int
    """The rows that a job would have."""
    unapproved: Sequence[str]
    """The sites whose operators would have to approve these row sets."""
    low_overlap: str = ""
    """If few IDs are shared, the likely cause and what to do."""


@dataclass(frozen=True, kw_only=True)
class Result(Tabular):
    rows: int
    """The training rows."""
    alignment: Alignment
    notes: Sequence[str]


@dataclass(frozen=True)
class Ranked:
    """In bits. Redundancy is with the features ranked before this one: see optimizer/information/criteria.py."""

    feature: str
    relevance: float
    redundancy: float
    score: float


@dataclass(frozen=True)
class Flag:
    """A feature that nearly determines the label, and so may have been recorded after it."""

    feature: str
    reason: str
    share: float
    """Of the label's entropy, or of one class's against the rest."""
    left_out: bool


@dataclass(frozen=True)
class Group:
    feature: str
    copies: Mapping[str, float]
    """The likeness of each near-copy, from 0.9 to 1."""


@dataclass(frozen=True, kw_only=True)
class RankResult(Result):
    TABLES: ClassVar[tuple[str, ...]] = "ranking", "flagged", "groups"

    criterion: str
    ranking: Sequence[Ranked]
    flagged: Sequence[Flag]
    keep: Sequence[str]
    drop: Sequence[str]
    groups: Sequence[Group] | None
    """Of the ranked features that have near-copies. None if the job did not look."""


@dataclass(frozen=True)
class PathPoint:
    """Shaped like a model, which the sites have not stored."""

    l1: float
    intercept: float | Mapping[str, float]
    coefficients: Mapping[str, float] | Mapping[str, Mapping[str, float]]
    validation: Metrics | None


@dataclass(frozen=True, kw_only=True)
class TrainingDetails:
    rounds: int
    """The rounds of block coordinate descent."""
    passes: int
    """The passes over the rows, which the logistic loss needs."""
    validation: Metrics | None
    standard_errors: StandardErrors | None
    """For least squares without a penalty, unless the rows come in groups."""
    path: Sequence[PathPoint] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class TrainResult(TrainingDetails, Model, Result):
    """The model of the features that the analyst named."""


@dataclass(frozen=True)
class CurvePoint:
    size: int
    last: str
    """The lowest-ranked feature in the model."""
    validation: Metrics
    with_splines: Metrics | None
    """None where no feature so far has one worth trying."""


@dataclass(frozen=True)
class EliminationPoint:
    size: int
    validation: Metrics


@dataclass(frozen=True)
class Baseline:
    """Today's features, refitted like the chosen ones. This is not the production model."""

    features: Sequence[str]
    barred: Sequence[str]
    """Those that are flagged or dropped. They stay in this model, and cannot be chosen."""
    kept: Sequence[str]
    dropped: Sequence[str]
    added: Sequence[str]
    validation: Metrics
    test: Metrics
    model: Model


@dataclass(frozen=True)
class Contribution:
    site: str
    chosen: Sequence[str]
    without: Metrics
    """On the validation rows, of the chosen model fitted again without this site's features."""
    modelled: int
    """The site's model columns, whose cross products the coordinator has seen."""


@dataclass(frozen=True)
class Diagnostics:
    """Of one target, on the test rows."""

    target: str | None
    roc: Sequence[tuple[float, float]] = field(default_factory=list)
    """Shares of the negative and of the positive rows above a threshold."""
    calibration: Sequence[tuple[float, float, int]] = field(default_factory=list)
    """Mean probability, share of positives, and rows."""
    residuals: Sequence[tuple[float, float, int]] = field(default_factory=list)
    """From, to, and rows. The end bins take in the tails."""


@dataclass(frozen=True, kw_only=True)
class SelectResult(Selection, Result):
    """A selection whose gains were measured at the sites."""


@dataclass(frozen=True, kw_only=True)
class Pruned(RankResult):
    """What pruning has measured and chosen."""

    informative: bool
    """Whether the validation rows, or failing those the training rows, show anything but noise."""
    predictive: bool
    """Whether any model beats a constant by more than chance. If not, nothing is chosen but what `keep` names."""
    curve: Sequence[CurvePoint]
    top: int
    """The size chosen on the curve."""
    restored: Sequence[str]
    """The rest of the baseline, where that top falls clearly short without it."""
    thinning: Sequence[EliminationPoint]
    """The scores of smaller sets, from backward elimination on those features."""
    chosen: Sequence[str]
    splines: Sequence[str]
    """The chosen features that have spline terms."""
    validation: Metrics
    test: Metrics
    model: Model
    effects: Mapping[str, float]
    """The spread of each feature's part of the score: in log-odds, or as a share of the label's spread."""
    baseline: Baseline | None
    contributions: Sequence[Contribution]
    diagnostics: Sequence[Diagnostics]
    convergence: Sequence[float]
    """The distance from the optimality conditions at each round or, for the logistic loss, each pass."""


@dataclass(frozen=True)
class Decision:
    """A run's conclusion."""

    action: Literal["use", "switch", "stay", "none"]
    """Use the chosen features, switch to them from the baseline, stay with the baseline, or use no model."""
    features: Sequence[str]
    """The set that the advice points to."""
    advice: str
    evidence: str
    signal: Signal | None
    """Why the features are, or are not, believed to predict the label. Runs of format 1 did not record it."""
    test_difference: Literal["gain", "loss", "unclear"] | None
    """Of the chosen model against the baseline's, on the test rows."""


@dataclass(frozen=True, kw_only=True)
class RunResult(Pruned):
    """A ranking, the model that pruning chose, the advice that follows, and any selection within a budget."""

    TABLES = "ranking", "decision", "test", "model", "flagged", "curve", "contributions", "groups"

    decision: Decision
    selection: Selection | None = None


@dataclass(frozen=True)
class SealedScores:
    """Only the job's analyst can open these."""

    model: str
    sites: Sequence[Coverage]
    parts: Mapping[str, str]
    """By site, in Base64."""


@dataclass(frozen=True, kw_only=True)
class PredictionCounts:
    model: str
    label: str
    rows: int
    sites: Sequence[Coverage]
    """Those that have a part in the model."""
    unscored: Mapping[str, int]
    """By site, its IDs that are not among the scored rows."""
    missing: Mapping[str, int]
    """Empty cells, by feature or, for fewer rows than a policy's min_rows, by site."""
    unseen: Mapping[str, int]
    """Likewise, categories that training did not see, or saw too seldom to name."""


@dataclass(frozen=True, kw_only=True)
class PredictionSummary(PredictionCounts):
    """What the `predict` command prints."""

    labelled: int
    metrics: Metrics | None
