"""Finds pairs of model columns at two sites that differ in only a few rows.

The cross products of such a pair would reveal those rows. The rows are split into secret groups, and sites send a keyed
hash of each column on each group. The decoder learns on how many groups two columns agree. For a pair that agrees on
nearly all, it then learns how many rows differ, but not which.

Everything is done twice, for the values as they are and rounded to float32, since one copy may be stored that way.
"""

from collections.abc import Sequence

import numba
import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from numpy.typing import NDArray

from protocol.arrays import Floats, Indices, Ring, unpack
from protocol.crypto import shuffles
from protocol.crypto.keys import Key

ROWS_PER_GROUP = 16
_PRECISIONS = 2
_GROUPS_PER_ROW = 16  # Groups for each row in which a pair may differ, so that two such rows seldom share a group.


def group_count(rows: int, most_differing: int) -> int:
    return max(min(_GROUPS_PER_ROW * most_differing, rows // ROWS_PER_GROUP), 1)


class Encoder:
    """A site's encoder. The groups are drawn from `seed`, so running a job again shows the decoder nothing new."""

    def __init__(self, key: Key, seed: Key, rows: int, groups: int) -> None:
        self._key, self._count = key, groups
        self._groups = shuffles.permutations(seed.derive("groups"), 1, rows)[0] % np.uint32(groups)
        self._pads = key.derive("pads").stream(np.uint32, rows, 2)

    def fingerprint(self, values: Floats) -> bytes:
        """Return a universal hash of each group (NH, as in UMAC), encrypted together with the group's number."""
        sums = np.zeros((_PRECISIONS, self._count), np.uint64)
        _hash_groups(np.ascontiguousarray(values), self._groups, self._pads, sums)
        return _encrypted(self._key.derive("groups"), sums).tobytes()


def suspects(fingerprints: Sequence[bytes], groups: int, most_differing: int) -> Indices:
    """Return the pairs of columns at different sites that differ in 1 to `most_differing` groups.

    Columns are numbered consecutively over all sites.
    """
    sites = [
        unpack(each, np.uint32, len(each) // (4 * _PRECISIONS * groups), _PRECISIONS, groups) for each in fingerprints
    ]
    ends = np.repeat(np.cumsum([*map(len, sites)]), [*map(len, sites)])
    return np.argwhere(_close(np.concatenate(sites), ends, most_differing))


def encode_rows(key: Key, values: Floats) -> bytes:
    """Encode one side of a pair: a keyed hash of each row's number and value, in a secret order for this pair."""
    words = np.empty((_PRECISIONS, len(values)), np.uint64)
    _canonical(np.ascontiguousarray(values), words)
    [order] = shuffles.permutations(key.derive("rows"), 1, len(values))
    return _encrypted(key.derive("cells"), words)[:, order].tobytes()


def differing_rows(left: bytes, right: bytes, rows: int) -> list[int]:
    """Count the rows in which the two sides differ, once for each precision."""
    first, second = (unpack(side, np.uint32, _PRECISIONS, rows) for side in (left, right))
    return np.count_nonzero(first != second, axis=1).tolist()


def _encrypted(key: Key, words: Ring) -> NDArray[np.uint32]:
    """Encrypt each word with its position and keep 32 bits, so only words in the same position can be compared."""
    blocks = np.column_stack([words.ravel(), np.arange(words.size, dtype=np.uint64)])
    cipher = Cipher(algorithms.AES(key.secret), modes.ECB()).encryptor()
    return unpack(cipher.update(blocks.tobytes()), np.uint32)[::4].reshape(words.shape)


_VALUES = [f"Array({real}, 1, 'C', readonly=True)" for real in ("float32", "float64")]


@numba.njit(inline="always")
def _words(value: float) -> tuple[np.uint64, np.uint64]:
    """Return a value's bits as float64 and rounded to float32. All missing values are equal, and so are 0 and −0."""
    exact = np.float64(value + 0.0 if value == value else np.inf)
    return np.float64(exact).view(np.uint64), np.float64(np.float32(exact)).view(np.uint64)


@numba.njit([f"void({each}, uint64[:, ::1])" for each in _VALUES], nogil=True, cache=True)
def _canonical(values: Floats, words: Ring) -> None:
    for row in range(len(values)):
        words[0, row], words[1, row] = _words(values[row])


@numba.njit([f"void({each}, uint32[::1], uint32[:, ::1], uint64[:, ::1])" for each in _VALUES], nogil=True, cache=True)
def _hash_groups(values: Floats, groups: NDArray[np.uint32], pads: NDArray[np.uint32], sums: Ring) -> None:
    for row in range(len(values)):
        words = _words(values[row])
        for precision in range(_PRECISIONS):
            low = np.uint32(words[precision] + pads[row, 0])
            high = np.uint32((words[precision] >> np.uint64(32)) + pads[row, 1])
            sums[precision, groups[row]] += np.uint64(low) * np.uint64(high)


@numba.njit("boolean[:, ::1](uint32[:, :, ::1], int64[::1], int64)", nogil=True, cache=True)
def _close(hashes: NDArray[np.uint32], ends: Indices, most: int) -> NDArray[np.bool_]:
    """Mark the pairs that differ in 1 to `most` groups. `ends` has, for each column, where the next site's start."""
    close = np.zeros((len(hashes), len(hashes)), np.bool_)
    for left in range(len(hashes)):
        for right in range(ends[left], len(hashes)):
            for precision in range(_PRECISIONS):
                differing = 0
                for group in range(hashes.shape[2]):
                    differing += hashes[left, precision, group] != hashes[right, precision, group]
                    if differing > most:
                        break
                close[left, right] |= 0 < differing <= most
    return close
