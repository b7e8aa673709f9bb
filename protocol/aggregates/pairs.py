"""Computes the contingency table of two columns that are at different sites.

Both sites shuffle their bin codes by the same secret permutation, a new one for each pair, and secretly rename the
bins. The decoder learns the table's counts, but not which bin or which row is which. If the rows are shuffled within
each class of the label, it learns the three-way table. A secret sample of the rows reveals less than either.
"""

from collections.abc import Sequence

import numba
import numpy as np

from protocol.arrays import Codes, Indices, unpack
from protocol.crypto import shuffles
from protocol.crypto.keys import Key

CELLS_PER_BATCH = 1 << 20
"""Pairs times rows in one batch: enough to hide Python's overhead, and few enough to stay in cache."""


def encode(
    key: Key, side: int, columns: Codes, slots: Indices, places: Indices, bins: int, runs: Sequence[int]
) -> Codes:
    """Encode one side of some pairs. The other side must use the same key.

    The codes are `columns[slots]`, and `places` has the pairs' positions in their batch. All the batch's codes are
    below `bins`. `runs` has the number of rows in each class, or the length of the whole column. A single shorter run
    asks for a sample of that size.
    """
    rows = sum(runs)
    names = shuffles.permutations(key.derive("bins", side), places[-1] + 1, bins)[places].astype(np.uint8)
    if rows < columns.shape[1]:
        codes = shuffles.sampled(key.derive("rows"), columns, slots, places, names, rows)
    else:
        codes = shuffles.shuffled(key.derive("rows"), columns, slots, places, names, runs)
    return codes if bins > 16 or rows < 2 else _packed(codes)


def decode(data: bytes, pairs: int, rows: int) -> Codes:
    """Unpack one side's codes into an array shaped (pairs, rows)."""
    if len(data) == pairs * rows:
        return unpack(data, np.uint8, pairs, rows)
    return _unpacked(unpack(data, np.uint8, pairs, (rows + 1) // 2), rows)


@numba.njit("uint8[:, ::1](uint8[:, ::1])", nogil=True, cache=True)
def _packed(codes: Codes) -> Codes:
    """Pack two codes into each byte: the first half of the rows in the low bits, and the rest in the high bits."""
    half = (codes.shape[1] + 1) // 2
    packed = np.empty((len(codes), half), np.uint8)
    for pair in range(len(codes)):
        low, high, out = codes[pair][:half], codes[pair][half:], packed[pair]
        out[half - 1] = low[half - 1]
        for i in range(len(high)):
            out[i] = low[i] | high[i] << 4
    return packed


@numba.njit("uint8[:, ::1](Array(uint8, 2, 'C', readonly=True), intp)", nogil=True, cache=True)
def _unpacked(packed: Codes, rows: int) -> Codes:
    half = packed.shape[1]
    codes = np.empty((len(packed), rows), np.uint8)
    for pair in range(len(packed)):
        low, high, both = codes[pair][:half], codes[pair][half:], packed[pair]
        for i in range(len(low)):
            low[i] = both[i] & 15
        for i in range(len(high)):
            high[i] = both[i] >> 4
    return codes
