"""Mutual information between vectors of bin codes.

Values are integers in units of `BIT`⁻¹. Integer sums do not depend on their order, so a value is the same
under any renaming of the bins and wherever it is computed, and exact ties stay exact.
"""

import numba
import numpy as np

from optimizer.arrays import Codes, Integers

BIT = 1 << 40
_GUARD_BITS = 14  # Kept while the cells of a table are summed, then rounded off.
_FINE = float(BIT << _GUARD_BITS)


def mutual_information(left: Codes, right: Codes, corrected: bool) -> Integers:
    """I(left[k]; right[k]) for each row k. A `right` of one row serves every k.

    The corrected estimate subtracts the chance level (r−1)(c−1) / (2n ln 2), for r and c occupied bins,
    and stops at zero.
    """
    values = np.empty(len(left), np.int64)
    _measure(left, right, corrected, values)
    return values


@numba.njit(nogil=True, cache=True)
def _concentration(counts: Integers, rows: int) -> int:
    """Σ (c/n) log₂ c, which is log₂ n less the entropy."""
    total = 0
    for count in counts:
        if count > 1:
            total += round(count / rows * np.log2(count) * _FINE)
    return total


@numba.njit(nogil=True, cache=True)
def _table(left: Codes, right: Codes) -> Integers:
    top_left = top_right = np.uint8(0)
    for i in range(len(left)):
        top_left, top_right = max(top_left, left[i]), max(top_right, right[i])
    width = np.uint16(top_right + 1)
    cells = np.empty(len(left), np.uint16)
    for i in range(len(left)):
        cells[i] = left[i] * width + right[i]
    # Neighbouring rows count into different copies, so a common cell does not wait for its last increment.
    size = (top_left + 1) * width
    copies = np.zeros((4, size), np.uint32)
    whole = len(cells) // 4 * 4
    for i in range(0, whole, 4):
        for copy in range(4):
            copies[copy, cells[np.uint64(i + copy)]] += 1
    for cell in cells[whole:]:
        copies[0, cell] += 1
    table = np.zeros(size, np.int64)
    for copy in range(4):
        for cell in range(size):
            table[cell] += copies[copy, cell]
    return table.reshape(-1, width)


_CODES = "Array(uint8, 2, 'C', readonly=True)"


@numba.njit(f"void({_CODES}, {_CODES}, boolean, int64[::1])", nogil=True, cache=True)
def _measure(left: Codes, right: Codes, corrected: bool, values: Integers) -> None:
    rows = left.shape[1]
    for k in range(len(left)):
        table = _table(left[k], right[k % len(right)])
        across, down = np.zeros(table.shape[0], np.int64), np.zeros(table.shape[1], np.int64)
        for i in range(len(across)):
            for j in range(len(down)):
                across[i] += table[i, j]
                down[j] += table[i, j]
        value = _concentration(table.reshape(-1), rows) + round(np.log2(rows) * _FINE)
        value -= _concentration(across, rows) + _concentration(down, rows)
        if corrected:
            freedom = (np.count_nonzero(across) - 1) * (np.count_nonzero(down) - 1)
            value -= round(min(freedom / (2 * rows * np.log(2)), 8.0) * _FINE)
        values[k] = max(0, (value + (1 << _GUARD_BITS - 1)) >> _GUARD_BITS)
