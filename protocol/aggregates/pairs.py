"""Computes the contingency table of two columns that are at different sites.

Both sites shuffle their bin codes by the same secret permutation, a new one for each pair, and secretly rename the
bins. The decoder learns the table's counts, but not which bin or which row is which. If the rows are shuffled within
each class of the label, or the label's site adds its codes under the same permutation, it learns the three-way table.
A secret sample of the rows reveals less than either. A site that knows only some rows gives the others code 0, which
is never renamed.
"""

from collections.abc import Sequence

import numba
import numpy as np

from protocol.arrays import Codes, Indices, unpack
from protocol.crypto import shuffles
from protocol.crypto.keys import Key

CELLS_PER_BATCH = 1 << 20
"""Pairs times rows in one batch: enough to hide Python's overhead, and few enough to stay in cache."""

LABEL = (1 << 32) - 1
"""The column number that stands for the label in a pair."""

_FEWEST_PACKED = 8  # From this many rows, the length of a message tells how it is packed.


def encode(
    key: Key,
    side: int,
    columns: Codes,
    slots: Indices,
    places: Indices,
    bins: int,
    runs: Sequence[int],
    partial: bool = False,
) -> Codes:
    """Encode one side of some pairs. The other side must use the same key.

    The codes are `columns[slots]`, and `places` has the pairs' positions in their batch. All the batch's codes are
    below `bins`. `runs` has the number of rows in each class, or the length of the whole column. A single shorter run
    asks for a sample of that size. If the columns are `partial`, code 0 keeps its name.
    """
    rows = sum(runs)
    names, fixed = np.zeros((len(places), bins), np.uint8), int(partial)
    names[:, fixed:] = fixed + shuffles.permutations(key.derive("bins", side), places[-1] + 1, bins - fixed)[places]
    if rows < columns.shape[1]:
        codes = shuffles.sampled(key.derive("rows"), columns, slots, places, names, rows)
    else:
        codes = shuffles.shuffled(key.derive("rows"), columns, slots, places, names, runs)
    return codes if bins > 32 or rows < _FEWEST_PACKED else _packed(codes, bins > 16)


def decode(data: bytes, pairs: int, rows: int) -> Codes:
    """Unpack one side's codes into an array shaped (pairs, rows)."""
    if len(data) == pairs * rows:
        return unpack(data, np.uint8, pairs, rows)
    half = (rows + 1) // 2
    return _unpacked(unpack(data, np.uint8, pairs, half if len(data) == pairs * half else half + (rows + 7) // 8), rows)


@numba.njit("uint8[:, ::1](uint8[:, ::1], boolean)", nogil=True, cache=True)
def _packed(codes: Codes, fifth_bit: bool) -> Codes:
    """Pack two codes into each byte: the first half of the rows in the low bits, and the rest in the high bits.

    Any fifth bits follow, packed in the same way with an eighth of the rows in each bit.
    """
    half, eighth = (codes.shape[1] + 1) // 2, (codes.shape[1] + 7) // 8
    packed = np.zeros((len(codes), half + fifth_bit * eighth), np.uint8)
    for pair in range(len(codes)):
        low, high, out, fifths = codes[pair][:half], codes[pair][half:], packed[pair][:half], packed[pair][half:]
        out[half - 1] = low[half - 1] & 15
        for i in range(len(high)):
            out[i] = low[i] & 15 | high[i] << 4
        for bit in range(8 * fifth_bit):
            part, mask = codes[pair][bit * eighth : (bit + 1) * eighth], np.uint8(1 << bit)
            for i in range(len(part)):
                fifths[i] |= mask if part[i] > 15 else np.uint8(0)
    return packed


@numba.njit("uint8[:, ::1](Array(uint8, 2, 'C', readonly=True), intp)", nogil=True, cache=True)
def _unpacked(packed: Codes, rows: int) -> Codes:
    half = (rows + 1) // 2
    codes, eighth = np.empty((len(packed), rows), np.uint8), packed.shape[1] - half
    for pair in range(len(packed)):
        low, high, both, fifths = codes[pair][:half], codes[pair][half:], packed[pair][:half], packed[pair][half:]
        for i in range(len(low)):
            low[i] = both[i] & 15
        for i in range(len(high)):
            high[i] = both[i] >> 4
        for bit in range(8):
            part, mask = codes[pair][bit * eighth : (bit + 1) * eighth], np.uint8(1 << bit)
            for i in range(len(part)):
                part[i] |= np.uint8(16) if fifths[i] & mask else np.uint8(0)
    return codes
