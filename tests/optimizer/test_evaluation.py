"""Metrics, their standard errors, and the one-standard-error rule."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

from optimizer.evaluation import histograms, pruning
from optimizer.evaluation.metrics import Metrics


def test_class_metrics_equal_scikit_learns_and_the_error_matches_a_bootstrap():
    random = np.random.default_rng(0)
    classes = random.random(400) < 0.3
    scores = (classes + random.normal(size=400)).round(1) - 0.55
    found = histograms.Scores(np.sort(scores[~classes]), np.sort(scores[classes])).metrics()
    assert found["auc"] == pytest.approx(roc_auc_score(classes, scores))
    assert found["log_loss"] == pytest.approx(log_loss(classes, 1 / (1 + np.exp(-scores))))
    assert found["accuracy"] == accuracy_score(classes, scores > 0)
    resampled = [roc_auc_score(classes[rows], scores[rows]) for rows in random.integers(400, size=(300, 400))]
    assert found["standard_error"] == pytest.approx(np.std(resampled), rel=0.15)


def test_the_error_of_an_rmse_matches_normal_theory():
    found = histograms.Residuals(np.random.default_rng(0).normal(size=20_000), 1e300).metrics()
    assert found["rmse"] == pytest.approx(1e300, rel=0.02)
    assert found["standard_error"] == pytest.approx(1e300 / 40_000**0.5, rel=0.05)


@pytest.mark.parametrize(("name", "values"), [("auc", [0.7, 0.83, 0.845, 0.86, 0.85]), ("rmse", [9, 5.03, 5.01, 5, 6])])
def test_pruning_keeps_the_smallest_model_within_one_standard_error(name, values):
    assert pruning.smallest_adequate([Metrics({name: value}, standard_error=0.02) for value in values]) == 2


def test_metrics_are_attributes_and_keys_and_know_which_way_is_better():
    better, worse = (Metrics(auc=auc, standard_error=0.01) for auc in (0.8, 0.7))
    assert (better.auc, better["auc"], better.rmse, "rmse" in better) == (0.8, 0.8, None, False)
    assert better.gain_over(worse) == pytest.approx(0.1)
    better, worse = (Metrics(rmse=rmse, standard_error=1) for rmse in (3, 5))
    assert (better.name, better.value, better.gain_over(worse)) == ("rmse", 3, 2)
    assert not better.differs_clearly_from(worse)  # 2 is below 1.96·√2.


def test_pruning_tries_every_small_size_and_the_largest():
    assert pruning.sizes(1) == [1]
    assert pruning.sizes(17) == [*range(1, 11), 12, 14, 16, 17]
