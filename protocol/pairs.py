"""The contingency table of two columns that sit at different sites.

Both sites put their bin codes under the same secret permutation, one for each pair, and rename the bins.
The decoder learns the table's counts, without knowing which bin or which row is which. Permuted within the
label's classes, they give the three-way table. A secret sample of the rows gives less than either.
"""

from collections.abc import Sequence

import numpy as np

from protocol import shuffles
from protocol.arrays import Codes, Indices, unpack
from protocol.keys import Key

CELLS_PER_BATCH = 1 << 20
"""Pairs times rows in one batch: enough to hide Python's overhead, and few enough to stay in cache."""


def encode(key: Key, side: int, columns: Codes, slots: Indices, bins: int, runs: Sequence[int]) -> bytes:
    """One side of a batch of pairs: columns[slots], whose codes are below `bins`. The other uses the same key.

    `runs` has the length of each class, or of the whole column. A single shorter run asks for a sample.
    """
    rows = sum(runs)
    names = shuffles.permutations(key.derive("bins", side), len(slots), bins).astype(np.uint8)
    if rows < columns.shape[1]:
        codes = shuffles.sampled(key.derive("rows"), columns, slots, names, rows)
    else:
        codes = shuffles.shuffled(key.derive("rows"), columns, slots, names, runs)
    if bins > 16 or rows < 2:
        return codes.tobytes()
    # Two codes to a byte: the first half of the rows in the low bits, and the rest in the high bits.
    low, high = codes[:, : (rows + 1) // 2], codes[:, (rows + 1) // 2 :]
    low[:, : rows // 2] += high * 16
    return low.tobytes()


def decode(data: bytes, pairs: int, rows: int) -> Codes:
    """One site's half, with a row for each pair."""
    if len(data) == pairs * rows:
        return unpack(data, np.uint8, pairs, rows)
    packed = unpack(data, np.uint8, pairs, (rows + 1) // 2)
    return np.hstack([packed & 15, packed[:, : rows // 2] >> 4])
