"""The contingency table of two columns that sit at different sites.

Both sites put their bin codes under the same secret permutation, one for each pair, and rename the bins.
The decoder learns the table's counts, without knowing which bin or which row is which.
"""

import numpy as np

from protocol import shuffles
from protocol.arrays import Codes, unpack
from protocol.keys import Key

CELLS_PER_BATCH = 1 << 20
"""Pairs times rows in one batch: enough to hide Python's overhead, and few enough to stay in cache."""


def encode(key: Key, site: int, columns: Codes) -> bytes:
    """One site's half of a batch of pairs. The other site uses the same key."""
    (pairs, rows), bins = columns.shape, int(columns.max()) + 1
    names = shuffles.permutations(key.derive("bins", site), pairs, bins).astype(np.uint8)
    codes = shuffles.shuffled(key.derive("rows"), columns, names)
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
