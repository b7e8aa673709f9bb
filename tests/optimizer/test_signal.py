"""The one function that decides whether there is a signal, and gives its reason."""

from dataclasses import replace

import pytest
from scipy import stats

from optimizer.evaluation.signal import Signal, TrainingEvidence, ValidationEvidence, find_signal

TRAINING = TrainingEvidence(10_000, 0.0, correlations_tried=50, significance_level=0.001, bits=0.0, corrected=True)
VALIDATION = ValidationEvidence(1200, log_likelihood_ratio=-1.0, auc=0.5, class_shares=[0.5])
CRITICAL = stats.norm.isf(0.001 / 2 / 50) / 100
AUC_ERROR = (1201 / (12 * 600 * 600)) ** 0.5  # Mann and Whitney's.


@pytest.mark.parametrize(
    ("training", "validation", "reason"),
    [
        ({}, {}, Signal.NONE),
        ({}, {"log_likelihood_ratio": 4.9}, Signal.NONE),
        ({}, {"log_likelihood_ratio": 5.1}, Signal.VALIDATION_LIKELIHOOD),
        ({"correlation": 0.99 * CRITICAL}, {"log_likelihood_ratio": 0.1}, Signal.NONE),
        ({"correlation": -1.01 * CRITICAL}, {"log_likelihood_ratio": 0.1}, Signal.TRAINING_CONFIRMED),
        ({"correlation": 1.01 * CRITICAL}, {}, Signal.TRAINING_ONLY),
        ({"bits": 0.1}, {"auc": None}, Signal.TRAINING_ONLY),
        ({"bits": 0.1, "corrected": False}, {}, Signal.NONE),
        ({}, {"auc": 0.5 + 3.9 * AUC_ERROR}, Signal.NONE),
        ({}, {"auc": 0.5 + 4.1 * AUC_ERROR}, Signal.VALIDATION_AUC),
    ],
)
def test_each_kind_of_evidence_gives_its_reason(training, validation, reason):
    assert find_signal(replace(TRAINING, **training), replace(VALIDATION, **validation)) is reason
