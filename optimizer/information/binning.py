"""Discretises a column into bins, with a code of one byte for each row."""

from bisect import bisect
from collections.abc import Iterable

import numba
import numpy as np

from optimizer.arrays import Codes, Floats

MAX_BINS = 250


def bin_numbers(values: Floats, bins: int) -> Codes:
    """Return the codes of equal-frequency bins, in rising order. NaN has a bin of its own, after the others."""
    return bin_at(values, bin_edges(in_order(values), bins))


def bin_at(values: Floats, edges: Floats) -> Codes:
    """Return each value's bin, given the lowest value of every bin but the first. NaN comes after the last bin."""
    codes = np.zeros(len(values), np.uint8)
    _assign(values, edges, codes)
    return codes


def in_order(values: Floats) -> Floats:
    """Return the values sorted, without NaN."""
    ordered = np.sort(values)
    return ordered[: np.searchsorted(ordered, ordered.dtype.type(np.nan))]


def bin_edges(ordered: Floats, bins: int) -> Floats:
    """Return the edges of equal-frequency bins for sorted values: the lowest value of every bin but the first."""
    rises = ordered[1:] != ordered[:-1]
    if np.count_nonzero(rises) < bins:
        return ordered[1:][rises]
    # Ties stay together: a cut inside a run of them moves to the nearer end of the run. Always moving down
    # would put a column that is mostly zero into a single bin.
    ideal = -(-np.arange(1, bins) * len(ordered) // bins)
    starts, ends = (np.searchsorted(ordered, ordered[ideal], side) for side in ("left", "right"))
    cuts = np.unique(np.where(ideal - starts <= ends - ideal, starts, ends))
    return ordered[cuts[(cuts > 0) & (cuts < len(ordered))]]


def well_filled(ordered: Floats, edges: Iterable[float], min_count: int) -> Floats:
    """Take each edge in turn that leaves at least `min_count` of the sorted values in every bin. Return them sorted."""
    starts = [0, len(ordered)]
    for start in np.searchsorted(ordered, np.fromiter(edges, np.float64)).tolist():
        place = bisect(starts, start, hi=len(starts) - 1)
        if min(start - starts[place - 1], starts[place] - start) >= min_count:
            starts.insert(place, start)
    return ordered[starts[1:-1]]


def without_rare_codes(codes: Codes, min_count: int) -> Codes:
    """Merge the codes that have fewer than `min_count` rows. If still too few, they join the commonest code."""
    counts = np.bincount(codes)
    if not (rare := counts[codes] < min_count).any():
        return codes
    return np.where(rare, codes[rare].min() if rare.sum() >= min_count else counts.argmax(), codes).astype(np.uint8)


@numba.njit(
    [f"void(Array({real}, 1, 'C', readonly=True), {real}[::1], uint8[::1])" for real in ("float32", "float64")],
    nogil=True,
    cache=True,
)
def _assign(values: Floats, edges: Floats, codes: Codes) -> None:
    # Comparing with every edge vectorises, and beats a binary search with its mispredicted branches.
    for start in range(0, len(values), 2048):
        part, coded = values[start : start + 2048], codes[start : start + 2048]
        for edge in edges:
            for i in range(len(part)):
                coded[i] += part[i] >= edge
        for i in range(len(part)):
            coded[i] = len(edges) + 1 if np.isnan(part[i]) else coded[i]
