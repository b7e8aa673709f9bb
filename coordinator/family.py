"""What `train`, pruning and selection know of a kind of model. They see no Gram matrix and no coefficient."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from coordinator.api.jobs import Fitting
from coordinator.api.model import Model
from coordinator.api.results import TrainingDetails
from coordinator.rows.features import Feature
from coordinator.rows.federation import Federation
from optimizer.evaluation.histograms import Histogram, over_targets
from optimizer.evaluation.metrics import Metrics
from optimizer.losses import LOGISTIC, LOSSES, SQUARED, Loss
from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError


class Fit(Protocol):
    """A fitted model. Only its own family looks further inside."""

    @property
    def features(self) -> Sequence[Feature]:
        """With any nonlinear terms."""

    @property
    def settings(self) -> Hashable:
        """Its hyperparameters. Fits of the same features with equal settings are the same model."""

    @property
    def convergence(self) -> Sequence[float]:
        """How far from its optimum the fit was after each step."""


AnyFit = TypeVar("AnyFit", bound=Fit)


@dataclass(frozen=True)
class Candidates:
    """The features that pruning may use."""

    ranked: list[Feature]
    """The top of the ranking."""
    forced: int
    """How many of those, counting from the first, the review has kept."""
    baseline: list[Feature]


@dataclass(frozen=True)
class Target:
    """The label as a number, or one class against the rest."""

    name: str | None
    mean: float


def loss_of(federation: Federation, job: Fitting) -> Loss:
    """The job's loss, or by default the one that suits the label."""
    if job.loss:
        return LOSSES[job.loss]
    return LOGISTIC if federation.classes else SQUARED


class ModelFamily(ABC, Generic[AnyFit]):
    """Fits, evaluates and publishes one kind of model across the sites.

    Call one of the `prepare` methods first. After that, any subsets of the features that it returned can be fitted.
    A method that takes several sets or fits handles them all in the same round trips.
    """

    def __init__(self, federation: Federation, job: Fitting) -> None:
        self.federation, self.job, self.loss = federation, job, loss_of(federation, job)

    @abstractmethod
    def prepare(self, features: Sequence[Feature], nonlinear: bool) -> list[Feature]:
        """Prepare all of these, with nonlinear terms if asked, or fail. Returns those that a model can hold."""

    @abstractmethod
    def prepare_ranking(
        self, ranked: Sequence[Feature], keep: Sequence[Feature], baseline: Sequence[Feature], nonlinear: bool
    ) -> Candidates:
        """Prepare the baseline, the kept features, and as much of the ranking as the sites' policies allow."""

    @abstractmethod
    def prepare_sets(
        self, sets: Sequence[frozenset[Feature]], order: Sequence[Feature]
    ) -> Mapping[frozenset[Feature], list[Feature]]:
        """Prepare each set in turn that the policies still allow. Returns what a model of each can hold, in `order`."""

    @abstractmethod
    def with_nonlinear_terms(self, features: Sequence[Feature]) -> list[Feature]:
        """These features, and any extra terms that are worth trying beside them."""

    @property
    @abstractmethod
    def default_settings(self) -> Hashable: ...

    @abstractmethod
    def fit_quickly(self, sets: Sequence[Sequence[Feature]], like: AnyFit | None = None) -> list[AnyFit]:
        """Fit just well enough to compare the sets: with the default settings, or with those of a larger model."""

    @abstractmethod
    def fit(self, sets: Sequence[Sequence[Feature]], start: AnyFit | None = None) -> list[AnyFit]:
        """Fit in full, with the settings that the job gives or that validate best for the first set.

        `start` is a quick fit of the same features.
        """

    @abstractmethod
    def histograms(self, fits: Sequence[AnyFit], row_set: pb.RowSet) -> Iterator[list[Histogram]]:
        """For each fit, a histogram of each target's held-out scores."""

    @abstractmethod
    def weakest_first(self, fit: AnyFit, features: Sequence[Feature], forced: int) -> list[Feature]:
        """The fit's `features` from the least important to the most, without the first `forced` of them."""

    @abstractmethod
    def effects(self, fit: AnyFit) -> dict[str, float]:
        """How far each feature moves the score."""

    @abstractmethod
    def publish(self, fit: AnyFit) -> Model:
        """Have the sites store the model for prediction, and describe it for the analyst."""

    @abstractmethod
    def training_details(self, fit: AnyFit) -> TrainingDetails:
        """What `train` reports beside the model."""

    @property
    @abstractmethod
    def targets(self) -> list[Target]: ...

    @property
    @abstractmethod
    def columns_by_site(self) -> Sequence[int]:
        """How many model columns each site has prepared."""

    @abstractmethod
    def strongest_correlation(self, features: Sequence[Feature]) -> float:
        """The largest correlation in size between these features and a target, on the training rows."""

    def evaluate(self, fits: Sequence[AnyFit], row_set: pb.RowSet) -> list[Metrics]:
        """For choosing among fits. Groups move rival models alike, so the errors do not allow for them."""
        return [self.metrics_of(each, row_set) for each in self.histograms(fits, row_set)]

    def validate(self, fits: Sequence[AnyFit]) -> Sequence[Metrics | None]:
        """For reporting. A fit's metrics are None if there are no validation rows, or they hold only one class."""
        if not (fits and self.federation.alignment.validation):
            return [None] * len(fits)
        return [each and self.for_report(each) for each in map(over_targets, self.histograms(fits, pb.VALIDATION))]

    def for_report(self, metrics: Metrics) -> Metrics:
        """With an interval that allows for groups."""
        return metrics.widened(self.federation.clustering.effect)

    def metrics_of(self, histograms: Sequence[Histogram], row_set: pb.RowSet) -> Metrics:
        if metrics := over_targets(histograms):
            return metrics
        raise ColonnadeError(
            f"the {pb.RowSet.Name(row_set).lower()} rows hold only one class of the label {self.job.label!r}, "
            f"so there is no AUC; {'move --cutoff' if self.job.date else 'raise --holdout'}, or add rows"
        )
