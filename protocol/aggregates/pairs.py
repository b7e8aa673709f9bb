"""The contingency table of two columns that sit at different sites.

Both sites put their bin codes under the same secret permutation, one for each pair, and rename the bins.
The decoder learns the table's counts, without knowing which bin or which row is which. Permuted within the
label's classes, they give the three-way table. A secret sample of the rows gives less than either.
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
    """One side of some pairs: columns[slots], at these `places` in their batch. The other side uses the same key.

    All the batch's codes are below `bins`. `runs` has the length of each class, or of the whole column. A single
    shorter run asks for a sample.
    """
    rows = sum(runs)
    names = shuffles.permutations(key.derive("bins", side), places[-1] + 1, bins)[places].astype(np.uint8)
    if rows < columns.shape[1]:
        codes = shuffles.sampled(key.derive("rows"), columns, slots, places, names, rows)
    else:
        codes = shuffles.shuffled(key.derive("rows"), columns, slots, places, names, runs)
    return codes if bins > 16 or rows < 2 else _packed(codes)


def decode(data: bytes, pairs: int, rows: int) -> Codes:
    """One side, with a row for each pair."""
    if len(data) == pairs * rows:
        return unpack(data, np.uint8, pairs, rows)
    return _unpacked(unpack(data, np.uint8, pairs, (rows + 1) // 2), rows)


@numba.njit("uint8[:, ::1](uint8[:, ::1])", nogil=True, cache=True)
def _packed(codes: Codes) -> Codes:
    """Two codes to a byte: the first half of the rows in the low bits, and the rest in the high bits."""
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
