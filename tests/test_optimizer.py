import itertools

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score

from optimizer.evaluation import metrics, pruning
from optimizer.information.binning import bin_numbers
from optimizer.information.estimators import BIT, mutual_information
from optimizer.information.ranking import Ranking
from tests import pooled


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bins_have_equal_frequency_and_gaps_have_their_own(dtype):
    values = np.append(np.random.default_rng(0).permutation(1600), [np.nan] * 7).astype(dtype)
    codes = bin_numbers(values, 16)
    assert codes[:1600].tolist() == (values[:1600] // 100).tolist()
    assert set(codes[1600:]) == {16}


def test_a_column_with_few_values_keeps_each_apart():
    assert bin_numbers(np.array([5.0] * 997 + [7, 6, -1]), 4)[-4:].tolist() == [1, 3, 2, 0]


def test_a_mostly_zero_column_does_not_collapse_into_one_bin():
    codes = bin_numbers(np.append(np.zeros(970), np.arange(1.0, 31)), 16)
    assert codes.tolist() == [0] * 970 + [1] * 30


@pytest.mark.parametrize("seed", range(20))
def test_binning_keeps_order_and_ties(seed):
    random = np.random.default_rng(seed)
    values, bins = np.sort(random.zipf(1.4, random.integers(1, 500))).astype(float), int(random.integers(2, 30))
    steps = np.diff(bin_numbers(values, bins).astype(int))
    assert set(steps) <= {0, 1}
    assert not steps[np.diff(values) == 0].any()
    assert steps.sum() < bins


@pytest.mark.parametrize(("seed", "estimator"), list(itertools.product(range(10), ["plugin", "corrected"])))
def test_information_equals_scikit_learns_and_ignores_the_names_of_bins(seed, estimator):
    random = np.random.default_rng(seed)
    rows, levels = random.integers(2, 3000), random.integers(1, 257, 2)
    left = random.integers(levels[0], size=rows)
    right = (left + random.geometric(0.5, rows)) % levels[1]
    renamed = random.permutation(256)[left]
    values = mutual_information(np.uint8([left, renamed, right]), np.uint8([right, right, left]), estimator != "plugin")
    assert values[0] / BIT == pytest.approx(pooled.information(left, right, estimator), abs=1e-11)
    assert len(set(values)) == 1


@pytest.mark.parametrize("seed", range(30))
def test_lazy_ranking_equals_full_evaluation_and_never_asks_twice(seed):
    random = np.random.default_rng(seed)
    count, scale = random.integers(1, 400), random.choice([3, 1000])  # A small scale makes many ties.
    relevance = random.integers(scale, size=count)
    terms = random.integers(5 * scale, size=(count, count)) * (random.random((count, count)) < 0.2)
    expected = []
    while len(expected) < min(25, count):
        scores = relevance * max(len(expected), 1) - terms[:, expected].sum(axis=1)
        expected.append(max((j for j in range(count) if j not in expected), key=lambda j: scores[j]))

    ranking, asked = Ranking(relevance, 25), []
    while len(pairs := ranking.advance()):
        asked += map(tuple, pairs)
        ranking.record(pairs, terms[pairs[:, 0], pairs[:, 1]])
    assert ranking.picks == expected
    assert len(asked) == len(set(asked))


def test_lazy_ranking_skips_candidates_that_cannot_win():
    ranking, asked = Ranking(np.arange(5000), 20), 0
    while len(pairs := ranking.advance()):
        asked += len(pairs)
        ranking.record(pairs, np.zeros(len(pairs), int))
    assert asked < 0.05 * 5000 * 19


def test_class_metrics_equal_scikit_learns_and_the_error_matches_a_bootstrap():
    random = np.random.default_rng(0)
    classes = random.random(400) < 0.3
    scores = (classes + random.normal(size=400)).round(1) - 0.55
    found = metrics.Scores(np.sort(scores[~classes]), np.sort(scores[classes])).metrics()
    assert found["auc"] == pytest.approx(roc_auc_score(classes, scores))
    assert found["log_loss"] == pytest.approx(log_loss(classes, 1 / (1 + np.exp(-scores))))
    assert found["accuracy"] == accuracy_score(classes, scores > 0)
    resampled = [roc_auc_score(classes[rows], scores[rows]) for rows in random.integers(400, size=(300, 400))]
    assert found["standard_error"] == pytest.approx(np.std(resampled), rel=0.15)


def test_the_error_of_an_rmse_matches_normal_theory():
    found = metrics.Residuals(np.random.default_rng(0).normal(size=20_000), 1e300).metrics()
    assert found["rmse"] == pytest.approx(1e300, rel=0.02)
    assert found["standard_error"] == pytest.approx(1e300 / 40_000**0.5, rel=0.05)


@pytest.mark.parametrize(("name", "values"), [("auc", [0.7, 0.83, 0.845, 0.86, 0.85]), ("rmse", [9, 5.03, 5.01, 5, 6])])
def test_pruning_keeps_the_smallest_model_within_one_standard_error(name, values):
    assert pruning.smallest_adequate([{name: value, "standard_error": 0.02} for value in values]) == 2


def test_pruning_tries_every_small_size_and_the_largest():
    assert pruning.sizes(1) == [1]
    assert pruning.sizes(17) == [*range(1, 11), 12, 14, 16, 17]
