"""What an analyst gets back: names, scores, coefficients, metrics and counts. The fields are the JSON's keys."""

from collections.abc import Sequence
from dataclasses import dataclass

from coordinator.model import Metrics, Model
from coordinator.selection.answers import Selection


@dataclass(frozen=True)
class Coverage:
    site: str
    rows: int
    without_id: int
    without_label: int
    columns: int
    holds_label: bool


@dataclass(frozen=True)
class Alignment:
    sites: Sequence[Coverage]
    shared: int
    training: int
    validation: int
    test: int


@dataclass(frozen=True)
class CheckResult:
    sites: Sequence[Coverage]
    shared: int
    unapproved: Sequence[str]
    """The sites whose operators would have to approve these row sets."""


@dataclass(frozen=True, kw_only=True)
class Result:
    rows: int
    """The training rows."""
    alignment: Alignment
    notes: Sequence[str]


@dataclass(frozen=True)
class Ranked:
    """In bits. Redundancy is the mean over the features ranked before this one."""

    feature: str
    relevance: float
    redundancy: float
    score: float


@dataclass(frozen=True, kw_only=True)
class RankResult(Result):
    ranking: Sequence[Ranked]


@dataclass(frozen=True, kw_only=True)
class TrainResult(Model, Result):
    rounds: int
    """Of block updates."""
    passes: int
    """Over the rows, for the logistic loss."""
    validation: Metrics | None


@dataclass(frozen=True)
class CurvePoint:
    size: int
    last: str
    """The lowest-ranked feature in the model."""
    validation: Metrics


@dataclass(frozen=True, kw_only=True)
class SelectResult(Selection, Result):
    """A selection whose gains were measured at the sites."""


@dataclass(frozen=True, kw_only=True)
class RunResult(RankResult):
    curve: Sequence[CurvePoint]
    chosen: Sequence[str]
    test: Metrics
    model: Model
    selection: Selection | None
