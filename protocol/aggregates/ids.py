"""Finds the rows that sites have in common, without revealing any ID (private set intersection).

Each site sends its IDs hashed under the session key, and sorted by hash. The decoder learns which sites hold each
nameless row. It lacks the key, so it cannot test a guessed ID.
"""

import numba
import numpy as np
import pyarrow as pa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from protocol.arrays import Codes, Floats, Ring, unpack
from protocol.crypto.keys import Key
from protocol.errors import ColonnadeError
from protocol.host.cores import slices

_BLOCK = 16
_HASHES = "Array(uint64, 2, 'C', readonly=True)"


def encode(key: Key, ids: pa.Array) -> tuple[bytes, NDArray[np.intp]]:
    """Return the sorted hashes, and the position in `ids` of each."""
    hashes = _hash(key, ids).view("<u8")
    order = np.argsort(hashes[:, 0])
    # Two hashes share their first word about once in 400,000 jobs of ten million IDs.
    if not np.diff(hashes[order, 0]).all():
        order = np.lexsort(hashes.T[::-1])
    return hashes.take(order, axis=0).tobytes(), order


def count(encoded: bytes) -> int:
    return len(encoded) // _BLOCK


def positions(encoded: bytes, other: bytes) -> NDArray[np.intp]:
    """For each of one site's hashes, its position among another site's, or −1 if that site lacks it."""
    return _positions(unpack(encoded, np.uint64, count(encoded), 2), unpack(other, np.uint64, count(other), 2))


def chosen(bitmap: bytes, order: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the positions in `ids` that a bitmap of the sorted hashes marks."""
    if len(bitmap) != (len(order) + 7) // 8:
        raise ColonnadeError("the list of shared rows does not match the site's IDs")
    return order[np.unpackbits(unpack(bitmap, np.uint8), count=len(order)).view(bool)]


def uniform(purpose: str, ids: pa.Array) -> Floats:
    """Map each ID to a number in [0, 1) by a public hash, which does not depend on the run or on the other rows."""
    words = _hash(Key(b"public").derive(purpose), ids).view("<u8")[:, 0]
    return (words >> 11) / 2.0**53


@numba.njit(f"intp[::1]({_HASHES}, {_HASHES})", nogil=True, cache=True)
def _positions(hashes: Ring, others: Ring) -> NDArray[np.intp]:
    """A merge join. Both are sorted, and each hash is a row of two words."""
    found, j = np.empty(len(hashes), np.intp), 0
    for i in range(len(hashes)):
        own = hashes[i, 0], hashes[i, 1]
        while j < len(others) and (others[j, 0], others[j, 1]) < own:
            j += 1
        found[i] = j if j < len(others) and (others[j, 0], others[j, 1]) == own else -1
    return found


def _hash(key: Key, ids: pa.Array) -> Codes:
    """AES CBC-MAC of each ID with its length as the first block, which makes it a pseudorandom function.

    The chains of many IDs advance together, one call to AES for each block position.
    """
    _, offsets, text = (ids := ids.cast(pa.large_binary())).buffers()
    bounds = np.frombuffer(offsets, np.int64)[ids.offset : ids.offset + len(ids) + 1]
    characters = np.frombuffer(text or b"\0", np.uint8)
    aes = Cipher(algorithms.AES(key.secret), modes.ECB()).encryptor()

    def encrypt(blocks: Codes) -> Codes:
        return unpack(aes.update(blocks.tobytes()), np.uint8, -1, _BLOCK)

    states = np.zeros((len(ids), _BLOCK), np.uint8)
    for part in slices(len(ids), 1 << 14):
        state, starts, ends = states[part], bounds[:-1][part], bounds[1:][part]
        state.view("<u8")[:, 0] = ends - starts
        state[:] = encrypt(state)
        for done in range(0, (ends - starts).max(), _BLOCK):
            rows = np.flatnonzero(starts + done < ends)
            positions = starts[rows, None] + np.arange(done, done + _BLOCK)
            block = characters.take(positions, mode="clip") * (positions < ends[rows, None])
            state[rows] = encrypt(state[rows] ^ block)
    return states
