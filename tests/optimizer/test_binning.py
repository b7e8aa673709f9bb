"""Equal-frequency binning of a column."""

import numpy as np
import pytest

from optimizer.information.binning import bin_numbers


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bins_have_equal_frequency_and_missing_values_have_their_own(dtype):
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
