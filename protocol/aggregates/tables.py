"""Computes the contingency table of a column and a label that are at different sites, with the bins in order.

Both sites shuffle their codes by the same secret permutation, a new one for each table. The decoder learns the table's
counts and which bin is which, but not which row is which.
"""

import numpy as np
from numpy.typing import NDArray

from protocol.arrays import Indices, unpack
from protocol.crypto import shuffles
from protocol.crypto.keys import Key

ABSENT, MISSING, FIRST = range(3)
"""A column's codes: for a row that its site does not know, for a missing value, and for the first of its bins."""


def encode(key: Key, codes: NDArray[np.integer]) -> bytes:
    """Encode one side of a table, in the narrowest type that holds it. The other side must use the same key."""
    narrow = codes.astype(np.min_scalar_type(int(codes.max())))
    return narrow[shuffles.permutations(key, 1, len(codes))[0]].tobytes()


def decode(column: bytes, label: bytes, rows: int) -> tuple[Indices, NDArray[np.uint8]]:
    """Return the codes of the column and of the label, on the rows that the column's site knows.

    The order of the rows depends on the table's counts alone, so that no result depends on the key.
    """
    dtype: type[np.integer] = np.uint8 if len(column) == rows else np.uint16 if len(column) == 2 * rows else np.uint32
    codes, classes = unpack(column, dtype, rows).astype(np.intp), unpack(label, np.uint8, rows)
    cells = np.sort((codes << 8 | classes)[codes != ABSENT])
    return cells >> 8, cells.astype(np.uint8)
