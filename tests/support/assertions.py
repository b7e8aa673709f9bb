"""Comparisons that several test modules make."""

import pytest

from tests.support import pooled
from tests.support.cases import bare


def assert_equals_pooled(result, table, estimator):
    expected = pooled.mrmr(table, len(result.ranking), estimator)
    assert [bare(entry.feature) for entry in result.ranking] == [name for name, _, _ in expected]
    for entry, (_, relevance, redundancy) in zip(result.ranking, expected, strict=True):
        found = entry.relevance, entry.redundancy, entry.score
        assert found == pytest.approx((relevance, redundancy, relevance - redundancy), abs=1e-9)
