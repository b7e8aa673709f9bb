"""Exactly uniform secret permutations, and secret samples, drawn from a key's stream."""

from collections.abc import Iterator, Sequence

import numba
import numpy as np
from numpy.typing import NDArray

from protocol.arrays import Codes, Indices
from protocol.crypto.keys import Key

Words = NDArray[np.uint32]

_WORDS_AT_ONCE = 1 << 17  # They are used while they are still in cache.
_VECTORS = "Array({}, 2, 'C', readonly=True)"


def shuffled(key: Key, codes: Codes, slots: Indices, places: Indices, names: Codes, runs: Sequence[int]) -> Codes:
    """Shuffle each vector of codes[slots] by its own permutation, and replace its codes by their entries in `names`.

    `runs` has the lengths of consecutive ranges of rows, and each range is shuffled separately. A vector's permutation
    depends only on the key, the runs and its entry in `places`, so several workers can share the vectors out.
    """
    result, bounds = np.empty((len(slots), codes.shape[1]), np.uint8), np.cumsum([0, *runs])
    for part, words in _draws(key, places, _with_spares(codes.shape[1])):
        _fisher_yates(codes, slots[part], names[part], bounds, words, result[part])
    return result


def sampled(key: Key, codes: Codes, slots: Indices, places: Indices, names: Codes, size: int) -> Codes:
    """Like `shuffled`, but draw `size` rows with replacement from each vector."""
    result = np.empty((len(slots), size), np.uint8)
    for part, words in _draws(key, places, size):
        _draw(codes, slots[part], names[part], words, result[part])
    return result


def permutations(key: Key, count: int, length: int) -> Words:
    identity = np.tile(np.arange(length, dtype=np.uint32), (count, 1))
    result, words = np.empty_like(identity), key.stream(np.uint32, count, _with_spares(length))
    _fisher_yates(identity, np.arange(count), identity, np.array([0, length]), words, result)
    return result


def _with_spares(length: int) -> int:
    """Return the number of random words to draw for one shuffle, with spares for rejection sampling.

    A draw is rejected with probability below length / 2³². The spares are several times the expected rejections.
    """
    return length + 64 + 4 * (length * length >> 32)


def _draws(key: Key, places: Indices, length: int) -> Iterator[tuple[slice, Words]]:
    """Yield at least `length` random words for each place, from a part of the stream that no other place uses."""
    blocks, start = -(-length // 4), 0
    for end in [*np.flatnonzero(np.diff(places) != 1) + 1, len(places)]:
        for first in range(start, end, step := max(_WORDS_AT_ONCE // length, 1)):
            part = slice(first, min(first + step, end))
            yield part, key.stream(np.uint32, part.stop - first, 4 * blocks, block=int(places[first]) * blocks)
        start = end


@numba.njit(
    [
        f"void({_VECTORS.format(t)}, intp[::1], {t}[:, ::1], intp[::1], uint32[:, ::1], {t}[:, ::1])"
        for t in ("uint8", "uint32")
    ],
    nogil=True,
    cache=True,
)
def _fisher_yates(vectors: Codes, slots: Indices, names: Codes, bounds: Indices, streams: Words, out: Codes) -> None:
    """The inside-out Fisher-Yates shuffle, with Lemire's multiply-and-reject draws. Unsigned indices are faster."""
    one, half, low = np.uint64(1), np.uint64(32), np.uint64(0xFFFFFFFF)
    for row in range(len(slots)):
        name, stream, spare = names[row], streams[row], vectors.shape[1]
        for k in range(len(bounds) - 1):
            run = slice(bounds[k], bounds[k + 1])
            vector, words, result = vectors[slots[row]][run], stream[run], out[row][run]
            for position in range(len(vector)):
                i = np.uint64(position)
                choices = i + one
                draw = words[i] * choices
                while draw & low < choices and draw & low < (one << half) % choices:
                    if spare == len(stream):
                        raise RuntimeError("the stream ran out")
                    draw = stream[spare] * choices
                    spare += 1
                result[i] = result[draw >> half]
                result[draw >> half] = name[vector[i]]


@numba.njit(
    f"void({_VECTORS.format('uint8')}, intp[::1], uint8[:, ::1], uint32[:, ::1], uint8[:, ::1])", nogil=True, cache=True
)
def _draw(vectors: Codes, slots: Indices, names: Codes, streams: Words, out: Codes) -> None:
    rows, half = np.uint64(vectors.shape[1]), np.uint64(32)
    for row in range(len(slots)):
        vector, name, words, result = vectors[slots[row]], names[row], streams[row], out[row]
        for i in range(len(result)):
            result[i] = name[vector[words[i] * rows >> half]]
