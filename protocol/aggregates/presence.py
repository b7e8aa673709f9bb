"""Sums of the label over the rows that a partner knows, when only the population's site holds the label.

That site sends its vectors plus a uniform mask, and each partner sends the mask's sums over its own rows. The decoder
knows which nameless rows those are, so it learns each partner's sums. Neither site learns anything.
"""

import numpy as np
from numpy.typing import NDArray

from protocol.arrays import Floats, Indices, Ring, unpack
from protocol.crypto import ring
from protocol.crypto.keys import Key


def encode_vectors(key: Key, vectors: Floats) -> bytes:
    """The population's end. `vectors` has one standardised vector over the training rows in each row."""
    return (ring.quantise(vectors, vectors.shape[1]) + _mask(key, *vectors.shape)).tobytes()


def encode_mask_sums(key: Key, vectors: int, rows: int, places: Indices) -> bytes:
    """A partner's end. `places` are those of its training rows."""
    return _mask(key, vectors, rows)[:, places].sum(axis=1).tobytes()


def decode(masked: bytes, mask_sums: bytes, known: NDArray[np.bool_]) -> Floats:
    """Each vector's sum over the known rows, divided by the number of all rows."""
    sums = unpack(masked, np.uint64, -1, len(known)).sum(axis=1, where=known)
    return ring.means(sums - unpack(mask_sums, np.uint64, len(sums)), len(known))


def _mask(key: Key, vectors: int, rows: int) -> Ring:
    return key.derive("presence").stream(np.uint64, vectors, rows)
