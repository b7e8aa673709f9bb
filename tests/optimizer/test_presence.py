"""The rule that presence is no fingerprint."""

from itertools import combinations_with_replacement

import numpy as np
import pytest

from optimizer.presence import without_rare_patterns


def awkward_presence(random):
    """Partners that know nearly all, nearly none, or nearly the same or the opposite rows as an earlier one."""
    rows = int(random.choice([1, 4, 5, 9, 12, 30, 200]))
    partners = [np.ones(rows, bool)]
    for _ in range(random.integers(1, 6)):
        earlier, fresh = partners[random.integers(len(partners))], random.random(rows) < random.random()
        known = [earlier, ~earlier, fresh, earlier & fresh][random.integers(4)].copy()
        known[random.integers(rows, size=random.integers(7))] ^= True
        partners.append(known)
    return np.array(partners)


def has_a_rare_pattern(known, fewest):
    """A pattern that all rows have singles nobody out, however few they are."""
    counts = (np.bincount(2 * first + second) for first, second in combinations_with_replacement(known, 2))
    return any(0 < count < min(fewest, known.shape[1]) for each in counts for count in each)


@pytest.mark.parametrize("fewest", [1, 2, 5, 10])
def test_rows_are_only_ever_marked_absent_and_only_while_a_pattern_is_rare(fewest):
    random = np.random.default_rng(fewest)
    for _ in range(500):
        known = awkward_presence(random)
        given = known.copy()
        left = without_rare_patterns(given, fewest)
        assert np.array_equal(given, known)
        assert not has_a_rare_pattern(left, fewest)
        assert not (left & ~known).any()
        assert left[known.all(axis=1)].all()
        assert np.array_equal(left, known) == (not has_a_rare_pattern(known, fewest))
        assert np.array_equal(left, without_rare_patterns(known, fewest))


def test_a_partner_that_lacks_one_row_loses_the_first_four_others():
    known = np.arange(100)[None] != 50
    assert np.flatnonzero(~without_rare_patterns(known, 5)).tolist() == [0, 1, 2, 3, 50]


def test_two_partners_that_differ_in_one_row_both_lose_only_that_row():
    known = np.arange(100) < np.array([[60], [61]])
    assert np.array_equal(without_rare_patterns(known, 5), known[[0, 0]])
