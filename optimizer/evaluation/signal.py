"""Whether the features tell anything about the label, or the best model has only been lucky."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from statistics import NormalDist

_LOG_LIKELIHOOD_RATIO = 5.0  # Chance gives more once in e⁵ times.
_AUC_STANDARD_ERRORS = 4.0
# Of the G statistic: more than noise gives even in a table of 250 by 16 bins.
_G_CORRECTED, _G_PLAIN = 1000, 5000


class Signal(StrEnum):
    """The reason to believe in a signal, or the lack of one."""

    VALIDATION_LIKELIHOOD = "validation_likelihood"
    """A model's validation likelihood is far above a constant's."""
    TRAINING_CONFIRMED = "training_confirmed"
    """The training rows show a signal, so any improvement on the validation rows is enough."""
    VALIDATION_AUC = "validation_auc"
    """A model's AUC is far above one half. An outlier can spoil its probabilities and leave their order intact."""
    TRAINING_ONLY = "training_only"
    """The training rows show a signal, but no model beats a constant on the validation rows."""
    NONE = "none"

    @property
    def informative(self) -> bool:
        return self is not Signal.NONE

    @property
    def predictive(self) -> bool:
        return self not in (Signal.TRAINING_ONLY, Signal.NONE)


@dataclass(frozen=True)
class TrainingEvidence:
    rows: float
    """The effective number, which is lower where the label follows groups."""
    correlation: float
    """The largest in size, of any model column with any target."""
    correlations_tried: int
    significance_level: float
    bits: float
    """The highest mutual information in the ranking."""
    corrected: bool
    """Whether the chance level has been subtracted from it."""


@dataclass(frozen=True)
class ValidationEvidence:
    rows: float
    log_likelihood_ratio: float
    """Of the best model against a constant."""
    auc: float | None
    """The highest of any model, if they are classifiers."""
    class_shares: Sequence[float]


def find_signal(training: TrainingEvidence, validation: ValidationEvidence) -> Signal:
    """The first reason that holds, in the order of `Signal`."""
    in_training = _correlation_is_significant(training) or _information_is_overwhelming(training)
    if validation.log_likelihood_ratio > _LOG_LIKELIHOOD_RATIO:
        return Signal.VALIDATION_LIKELIHOOD
    if in_training and validation.log_likelihood_ratio > 0:
        return Signal.TRAINING_CONFIRMED
    if _auc_is_significant(validation):
        return Signal.VALIDATION_AUC
    return Signal.TRAINING_ONLY if in_training else Signal.NONE


def _correlation_is_significant(training: TrainingEvidence) -> bool:
    """A two-sided z-test, with Bonferroni's correction."""
    critical = -NormalDist().inv_cdf(training.significance_level / 2 / training.correlations_tried)
    return abs(training.correlation) * training.rows**0.5 > critical


def _information_is_overwhelming(training: TrainingEvidence) -> bool:
    """This finds a dependence that no correlation shows."""
    return 2 * training.rows * math.log(2) * training.bits > (_G_CORRECTED if training.corrected else _G_PLAIN)


def _auc_is_significant(validation: ValidationEvidence) -> bool:
    """By the Mann-Whitney test's standard error, for the mean AUC over the targets."""
    if validation.auc is None:
        return False
    variances = [1 / (12 * validation.rows * share * (1 - share)) for share in validation.class_shares]
    return validation.auc - 0.5 > _AUC_STANDARD_ERRORS * sum(variances) ** 0.5 / len(variances)
