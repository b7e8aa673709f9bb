"""Estimates the mutual information between vectors of bin codes.

Values are fixed-point integers, in which `BIT` stands for one bit. A sum of integers does not depend on its order, so a
value is the same under any renaming of the bins and on any machine, and exact ties stay exact.

In a partial vector, code 0 marks the rows that its site does not know. Information is then measured on the rows that
both vectors know, and weighted by their share of all rows.
"""

from collections.abc import Sequence

import numba
import numpy as np
from numpy.typing import NDArray

from optimizer.arrays import Codes, Indices, Integers

BIT = 1 << 40
_GUARD_BITS = 14  # Kept while the cells of a table are summed, then rounded off.
_FINE = float(BIT << _GUARD_BITS)
_LOGS = np.log2(np.maximum(np.arange(1024), 1))


Partial = tuple[bool, bool]
"""Whether the left and the right vectors are partial."""
COMPLETE: Partial = False, False


def mutual_information(left: Codes, right: Codes, corrected: bool, partial: Partial = COMPLETE) -> Integers:
    """Return I(left[k]; right[k]) for each row k. If `right` has one row, it is used for every k.

    The corrected estimate subtracts the Miller-Madow bias (r−1)(c−1) / (2n ln 2), for r and c occupied bins, and is
    never below zero.
    """
    values = np.empty(len(left), np.int64)
    _measure(left, right, corrected, partial, values)
    return values


def pair_information(
    left: Codes, right: Codes, corrected: bool, classes: Sequence[int] = (), partial: Partial = COMPLETE
) -> Integers:
    """Return I(left[k]; right[k]) or, given `classes`, their `interaction` with the label.

    The codes must then be sorted by the label, and `classes` has the number of rows in each class.
    """
    if not classes:
        return mutual_information(left, right, corrected, partial)
    values = np.empty(len(left), np.int64)
    _measure_sorted(left, right, np.array(classes, np.int64), corrected, partial, values)
    return values


def interaction(left: Codes, right: Codes, label: Codes, corrected: bool, partial: Partial = COMPLETE) -> Integers:
    """Return I(X;Y) − I(X;Y|S) = I(X;Y) + I(S;Y) − I(X,S;Y), for X = left[k], S = right[k] and Y = label[k].

    It is negative if X and S tell more together than apart. If `label` has one row, it is used for every k.
    """
    values = np.empty(len(left), np.int64)
    _measure_unsorted(left, right, label, corrected, partial, values)
    return values


def redundancy_terms(vectors: Sequence[Codes], corrected: bool, classes: Sequence[int], partial: Partial) -> Integers:
    """Return the `pair_information` of two vectors or, if the label comes as a third, their `interaction`."""
    left, right, *label = vectors
    if label:
        return interaction(left, right, label[0], corrected, partial)
    return pair_information(left, right, corrected, classes, partial)


def information_among(
    codes: Codes, left: Indices, right: Indices, corrected: bool, classes: Sequence[int] = (), partial: bool = False
) -> Integers:
    """Return `pair_information` of codes[left] and codes[right]. It is fastest if adjacent pairs share a `right`."""
    if classes:
        return pair_information(codes[left], codes[right], corrected, classes, (partial, partial))
    values = np.empty(len(left), np.int64)
    _measure_among(codes, np.ascontiguousarray(left), np.ascontiguousarray(right), corrected, partial, values)
    return values


def overlap(left: Codes, right: Codes, corrected: bool, partial: Partial) -> Integers:
    """Return four values for each pair: the rows that both vectors know, their information, and each one's entropy.

    The last three are weighted by the share of those rows.
    """
    values = np.empty((len(left), 4), np.int64)
    _measure_overlap(left, right, corrected, partial, values)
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
    """Return a table's mutual information, from `_sum_c_log_c` of its cells and from its margins.

    The table may hold fewer than `rows` rows. Dividing by `rows` throughout weights the result by its share of them.
    """
    margins = _sum_c_log_c(row_totals, rows, terms) + _sum_c_log_c(column_totals, rows, terms)
    value = cells + _term(row_totals.sum(), rows) - margins
    if corrected:
        freedom = (np.count_nonzero(row_totals) - 1) * (np.count_nonzero(column_totals) - 1)
        value -= round(min(freedom / (2 * rows * np.log(2)), 8.0) * _FINE)
    return max(0, (value + (1 << _GUARD_BITS - 1)) >> _GUARD_BITS)


@numba.njit(nogil=True, cache=True)
def _known(table: Integers, partial: Partial) -> Integers:
    """Take the rows that either side does not know out of the table, in place."""
    if partial[0]:
        table[0, :] = 0
    if partial[1]:
        table[:, 0] = 0
    return table


@numba.njit(nogil=True, cache=True)
def _margins(table: Integers) -> tuple[Integers, Integers]:
    row_totals, column_totals = np.zeros(table.shape[0], np.int64), np.zeros(table.shape[1], np.int64)
    for i in range(len(row_totals)):
        for j in range(len(column_totals)):
            row_totals[i] += table[i, j]
            column_totals[j] += table[i, j]
    return row_totals, column_totals


@numba.njit(nogil=True, cache=True)
def _of_table(table: Integers, rows: int, terms: Integers, corrected: bool) -> int:
    row_totals, column_totals = _margins(table)
    return _information(_sum_c_log_c(table.reshape(-1), rows, terms), row_totals, column_totals, rows, terms, corrected)


@numba.njit(nogil=True, cache=True)
def _interaction(cube: NDArray[np.uint32], rows: int, terms: Integers, corrected: bool, partial: Partial) -> int:
    """Return the `interaction` of a three-way table, which has a table of the pair for each class."""
    pairs, known = np.zeros(cube.shape[1:], np.int64), np.zeros(len(cube), np.int64)
    cells = left_cells = right_cells = 0
    for label in range(len(cube)):
        table = _known(cube[label].astype(np.int64), partial)
        lefts, rights = _margins(table)
        cells += _sum_c_log_c(table.reshape(-1), rows, terms)
        left_cells += _sum_c_log_c(lefts, rows, terms)
        right_cells += _sum_c_log_c(rights, rows, terms)
        pairs += table
        known[label] = lefts.sum()
    lefts, rights = _margins(pairs)
    return (
        _information(left_cells, lefts, known, rows, terms, corrected)
        + _information(right_cells, rights, known, rows, terms, corrected)
        - _information(cells, pairs.reshape(-1), known, rows, terms, corrected)
    )


_CODES = "Array(uint8, 2, 'C', readonly=True)"
_OPTIONS = "boolean, UniTuple(boolean, 2)"
_PAIRED_CELLS = 18 * 18  # The default bins, with one each for missing and for absent.


@numba.njit(f"void({_CODES}, {_CODES}, {_OPTIONS}, int64[::1])", nogil=True, cache=True)
def _measure(left: Codes, right: Codes, corrected: bool, partial: Partial, values: Integers) -> None:
    rows, terms = left.shape[1], _terms(left.shape[1])
    for k in range(len(left)):
        other = right[k % len(right)]
        table = _known(_table(left[k], other, _bins(left[k]), _bins(other)), partial)
        values[k] = _of_table(table, rows, terms, corrected)


@numba.njit(f"void({_CODES}, {_CODES}, {_OPTIONS}, int64[:, ::1])", nogil=True, cache=True)
def _measure_overlap(left: Codes, right: Codes, corrected: bool, partial: Partial, values: Integers) -> None:
    rows, terms = left.shape[1], _terms(left.shape[1])
    for k in range(len(left)):
        table = _known(_table(left[k], right[k], _bins(left[k]), _bins(right[k])), partial)
        values[k, 0], values[k, 1] = table.sum(), _of_table(table, rows, terms, corrected)
        for side, totals in enumerate(_margins(table)):
            values[k, 2 + side] = _information(_sum_c_log_c(totals, rows, terms), totals, totals, rows, terms, False)


@numba.njit(f"void({_CODES}, intp[::1], intp[::1], boolean, boolean, int64[::1])", nogil=True, cache=True)
def _measure_among(
    codes: Codes, left: Indices, right: Indices, corrected: bool, partial: bool, values: Integers
) -> None:
    """Two columns that are paired with the same third are counted in one three-way table, which halves the work."""
    rows, terms, k = codes.shape[1], _terms(codes.shape[1]), 0
    both, sides = np.empty(rows, np.uint16), (partial, partial)
    while k < len(left):
        first, second, other = codes[left[k]], codes[left[min(k + 1, len(left) - 1)]], codes[right[k]]
        height, width, depth = _bins(first), _bins(second), _bins(other)
        if (
            k + 1 < len(left)
            and right[k + 1] == right[k]
            and height * width <= _PAIRED_CELLS
            and height * width * depth < min(rows // 4, 1 << 16)
        ):
            for i in range(rows):
                both[i] = first[i] * width + second[i]
            cube = _table(both, other, np.uint16(height * width), depth).reshape(height, width, depth)
            one, two = np.zeros((height, depth), np.int64), np.zeros((width, depth), np.int64)
            for i in range(height):
                for j in range(width):
                    for cell in range(depth):
                        one[i, cell] += cube[i, j, cell]
                        two[j, cell] += cube[i, j, cell]
            values[k] = _of_table(_known(one, sides), rows, terms, corrected)
            values[k + 1] = _of_table(_known(two, sides), rows, terms, corrected)
            k += 2
        else:
            values[k] = _of_table(_known(_table(first, other, height, depth), sides), rows, terms, corrected)
            k += 1


@numba.njit(f"void({_CODES}, {_CODES}, int64[::1], {_OPTIONS}, int64[::1])", nogil=True, cache=True)
def _measure_sorted(
    left: Codes, right: Codes, classes: Integers, corrected: bool, partial: Partial, values: Integers
) -> None:
    rows, terms, ends = left.shape[1], _terms(left.shape[1]), classes.cumsum()
    for k in range(len(left)):
        height, width = _bins(left[k]), _bins(right[k])
        cube = np.empty((len(classes), np.int64(height), np.int64(width)), np.uint32)
        for label in range(len(classes)):
            run = slice(ends[label] - classes[label], ends[label])
            cube[label] = _table(left[k][run], right[k][run], height, width)
        values[k] = _interaction(cube, rows, terms, corrected, partial)


@numba.njit(f"void({_CODES}, {_CODES}, {_CODES}, {_OPTIONS}, int64[::1])", nogil=True, cache=True)
def _measure_unsorted(
    left: Codes, right: Codes, labels: Codes, corrected: bool, partial: Partial, values: Integers
) -> None:
    rows, terms = left.shape[1], _terms(left.shape[1])
    cells = np.empty(rows, np.uint32)
    for k in range(len(left)):
        first, second, label = left[k], right[k], labels[k % len(labels)]
        classes, height, width = np.int64(_bins(label)), np.int64(_bins(first)), np.int64(_bins(second))
        for i in range(rows):
            cells[i] = (label[i] * height + first[i]) * width + second[i]
        counts = np.zeros(classes * height * width, np.uint32)
        for cell in cells:
            counts[cell] += 1
        values[k] = _interaction(counts.reshape(classes, height, width), rows, terms, corrected, partial)
