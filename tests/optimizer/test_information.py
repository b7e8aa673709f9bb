"""Mutual information and the lazy greedy ranking, against plain versions."""

import itertools

import numpy as np
import pytest

from optimizer.information.estimators import BIT, mutual_information
from optimizer.information.ranking import Ranking
from tests.support import pooled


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
