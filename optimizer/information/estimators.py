"""Estimates the mutual information between vectors of bin codes.

Values are fixed-point integers, in which `BIT` stands for one bit. A sum of integers does not depend on its order, so a
value is the same under any renaming of the bins and on any machine, and exact ties stay exact.
"""

from collections.abc import Sequence

import numba
import numpy as np

from optimizer.arrays import Codes, Indices, Integers

BIT = 1 << 40
_GUARD_BITS = 14  # Kept while the cells of a table are summed, then rounded off.
_FINE = float(BIT << _GUARD_BITS)
_LOGS = np.log2(np.maximum(np.arange(1024), 1))


def mutual_information(left: Codes, right: Codes, corrected: bool) -> Integers:
    """Return I(left[k]; right[k]) for each row k. If `right` has one row, it is used for every k.

    The corrected estimate subtracts the Miller-Madow bias (r−1)(c−1) / (2n ln 2), for r and c occupied bins, and is
    never below zero.
    """
    values = np.empty(len(left), np.int64)
    _measure(left, right, corrected, values)
    return values


def pair_information(left: Codes, right: Codes, corrected: bool, classes: Sequence[int] = ()) -> Integers:
    """Return I(left[k]; right[k]) or, given `classes`, the joint information I(left[k], right[k]; Y).

    The codes must then be sorted by the label Y, and `classes` has the number of rows in each class.
    """
    if not classes:
        return mutual_information(left, right, corrected)
    values = np.empty(len(left), np.int64)
    _measure_jointly(left, right, np.cumsum([0, *classes]), corrected, values)
    return values


def information_among(
    codes: Codes, left: Indices, right: Indices, corrected: bool, classes: Sequence[int] = ()
) -> Integers:
    """Return `pair_information` of codes[left] and codes[right]. It is fastest if adjacent pairs share a `right`."""
    if classes:
        return pair_information(codes[left], codes[right], corrected, classes)
    values = np.empty(len(left), np.int64)
    _measure_among(codes, np.ascontiguousarray(left), np.ascontiguousarray(right), corrected, values)
    return values


def entropy(codes: Codes) -> int:
    return int(mutual_information(codes[None], codes[None], corrected=False)[0])


@numba.njit(nogil=True, cache=True)
def _term(count: int, rows: int) -> int:
    return round(count / rows * (_LOGS[count] if count < len(_LOGS) else np.log2(count)) * _FINE)


@numba.njit(nogil=True, cache=True)
def _terms(rows: int) -> Integers:
    """Tabulate `_term` for small counts. On few rows, the logarithms would otherwise cost more than the counting."""
    terms = np.empty(len(_LOGS), np.int64)
    for count in range(len(terms)):
        terms[count] = _term(min(count, rows), rows)
    return terms


@numba.njit(nogil=True, cache=True)
def _sum_c_log_c(counts: Integers, rows: int, terms: Integers) -> int:
    """Return Σ (c/n) log₂ c over the counts c, which equals log₂ n less their entropy."""
    total = 0
    for count in counts:
        total += terms[np.uint64(count)] if count < len(terms) else _term(count, rows)
    return total


@numba.njit(nogil=True, cache=True)
def _bins(codes: Codes) -> np.uint16:
    top = np.uint8(0)
    for i in range(len(codes)):
        top = max(top, codes[i])
    return np.uint16(top + 1)


@numba.njit(nogil=True, cache=True)
def _table(left: Codes, right: Codes, height: np.uint16, width: np.uint16) -> Integers:
    """Count the contingency table of two vectors of codes."""
    size = np.int64(height) * width
    table = np.zeros(size, np.int64)
    whole = len(left) // 4 * 4 if len(left) > 4 * size else 0
    if whole:
        cells = np.empty(whole, np.uint16)
        for i in range(whole):
            cells[i] = left[i] * width + right[i]
        # Neighbouring rows count into different copies, so a common cell does not wait for its last increment.
        copies = np.zeros((4, size), np.uint32)
        for i in range(0, whole, 4):
            for copy in range(4):
                copies[copy, cells[np.uint64(i + copy)]] += 1
        for copy in range(4):
            for cell in range(size):
                table[cell] += copies[copy, cell]
    for i in range(whole, len(left)):
        table[np.uint64(left[np.uint64(i)] * width + right[np.uint64(i)])] += 1
    return table.reshape(height, width)


@numba.njit(nogil=True, cache=True)
def _information(
    cells: int, row_totals: Integers, column_totals: Integers, rows: int, terms: Integers, corrected: bool
) -> int:
    """Return a table's mutual information, from `_sum_c_log_c` of its cells and from its margins."""
    margins = _sum_c_log_c(row_totals, rows, terms) + _sum_c_log_c(column_totals, rows, terms)
    value = cells + round(np.log2(rows) * _FINE) - margins
    if corrected:
        freedom = (np.count_nonzero(row_totals) - 1) * (np.count_nonzero(column_totals) - 1)
        value -= round(min(freedom / (2 * rows * np.log(2)), 8.0) * _FINE)
    return max(0, (value + (1 << _GUARD_BITS - 1)) >> _GUARD_BITS)


@numba.njit(nogil=True, cache=True)
def _of_table(table: Integers, rows: int, terms: Integers, corrected: bool) -> int:
    row_totals, column_totals = np.zeros(table.shape[0], np.int64), np.zeros(table.shape[1], np.int64)
    for i in range(len(row_totals)):
        for j in range(len(column_totals)):
            row_totals[i] += table[i, j]
            column_totals[j] += table[i, j]
    return _information(_sum_c_log_c(table.reshape(-1), rows, terms), row_totals, column_totals, rows, terms, corrected)


_CODES = "Array(uint8, 2, 'C', readonly=True)"


@numba.njit(f"void({_CODES}, {_CODES}, boolean, int64[::1])", nogil=True, cache=True)
def _measure(left: Codes, right: Codes, corrected: bool, values: Integers) -> None:
    rows, terms = left.shape[1], _terms(left.shape[1])
    for k in range(len(left)):
        other = right[k % len(right)]
        values[k] = _of_table(_table(left[k], other, _bins(left[k]), _bins(other)), rows, terms, corrected)


@numba.njit(f"void({_CODES}, intp[::1], intp[::1], boolean, int64[::1])", nogil=True, cache=True)
def _measure_among(codes: Codes, left: Indices, right: Indices, corrected: bool, values: Integers) -> None:
    """Two columns that are paired with the same third are counted in one three-way table, which halves the work."""
    rows, terms, k = codes.shape[1], _terms(codes.shape[1]), 0
    both = np.empty(rows, np.uint8)
    while k < len(left):
        first, second, other = codes[left[k]], codes[left[min(k + 1, len(left) - 1)]], codes[right[k]]
        height, width, depth = _bins(first), _bins(second), _bins(other)
        if (
            k + 1 < len(left)
            and right[k + 1] == right[k]
            and height * width <= 256
            and height * width * depth * 4 < rows
        ):
            for i in range(rows):
                both[i] = first[i] * np.uint8(width) + second[i]
            cube = _table(both, other, np.uint16(height * width), depth).reshape(height, width, depth)
            one, two = np.zeros((height, depth), np.int64), np.zeros((width, depth), np.int64)
            for i in range(height):
                for j in range(width):
                    for cell in range(depth):
                        one[i, cell] += cube[i, j, cell]
                        two[j, cell] += cube[i, j, cell]
            values[k], values[k + 1] = _of_table(one, rows, terms, corrected), _of_table(two, rows, terms, corrected)
            k += 2
        else:
            values[k] = _of_table(_table(first, other, height, depth), rows, terms, corrected)
            k += 1


@numba.njit(f"void({_CODES}, {_CODES}, intp[::1], boolean, int64[::1])", nogil=True, cache=True)
def _measure_jointly(left: Codes, right: Codes, bounds: Indices, corrected: bool, values: Integers) -> None:
    rows, terms, classes = left.shape[1], _terms(left.shape[1]), bounds[1:] - bounds[:-1]
    for k in range(len(left)):
        height, width = _bins(left[k]), _bins(right[k])
        cells, pairs = 0, np.zeros(np.int64(height) * width, np.int64)
        for label in range(len(classes)):
            run = slice(bounds[label], bounds[label + 1])
            table = _table(left[k][run], right[k][run], height, width).reshape(-1)
            cells += _sum_c_log_c(table, rows, terms)
            pairs += table
        values[k] = _information(cells, pairs, classes, rows, terms, corrected)
