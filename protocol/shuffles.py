"""Exactly uniform secret permutations, drawn from a key's stream."""

import numba
import numpy as np
from numpy.typing import NDArray

from protocol.arrays import Codes
from protocol.keys import Key


def shuffled(key: Key, codes: Codes, names: Codes) -> Codes:
    """Give each row of `codes` a permutation of its own, and replace its codes by their entries in `names`.

    The permutations depend on the key and the shape alone.
    """
    result = np.empty_like(codes)
    _fisher_yates(codes, names, _draws(key, *codes.shape), result)
    return result


def permutations(key: Key, count: int, length: int) -> NDArray[np.uint32]:
    identity = np.tile(np.arange(length, dtype=np.uint32), (count, 1))
    result = np.empty_like(identity)
    _fisher_yates(identity, identity, _draws(key, count, length), result)
    return result


def _draws(key: Key, count: int, length: int) -> NDArray[np.uint32]:
    # A draw is rejected with probability below length / 2³². Bring several times the expected number.
    return key.stream(np.uint32, count, length + 64 + 4 * (length * length >> 32))


@numba.njit(
    [f"void({item}[:, ::1], {item}[:, ::1], uint32[:, ::1], {item}[:, ::1])" for item in ("uint8", "uint32")],
    nogil=True,
    cache=True,
)
def _fisher_yates(vectors: Codes, names: Codes, streams: NDArray[np.uint32], results: Codes) -> None:
    """The inside-out form, with Lemire's multiply-and-reject for the draws. Unsigned indices are faster."""
    one, half, low = np.uint64(1), np.uint64(32), np.uint64(0xFFFFFFFF)
    for row in range(len(vectors)):
        vector, name, words, result = vectors[row], names[row], streams[row], results[row]
        spare = len(vector)
        for position in range(len(vector)):
            i = np.uint64(position)
            choices = i + one
            draw = words[i] * choices
            while draw & low < choices and draw & low < (one << half) % choices:
                if spare == len(words):
                    raise RuntimeError("the stream ran out")
                draw = words[spare] * choices
                spare += 1
            result[i] = result[draw >> half]
            result[draw >> half] = name[vector[i]]
