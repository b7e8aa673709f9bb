"""Computes the histogram of a model's scores, when each site knows only its own part of every score.

Sites round their parts to a grid, apply one fresh shared permutation, and add masks that cancel in the sum. The decoder
learns the rounded totals in a secret order. That is their histogram, and reveals no site's part.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from protocol.arrays import Floats, Integers, unpack
from protocol.crypto import shuffles
from protocol.crypto.keys import Key, PartyIndex

POINTS_PER_UNIT = 64
"""The grid's resolution. It is too coarse for the decoder to follow an ordinary row from one step to the next."""

_FURTHEST = 2.0**52  # Leaves room to add up hundreds of sites.


def on_grid(scores: Floats, step: float, dither: Floats | float) -> Integers:
    """Round to multiples of `step`, without bias if `dither` is uniform in [0, 1).

    Rounding to the nearest point would shift all rows of a category in the same direction.
    """
    return np.floor(np.clip(scores / step, -_FURTHEST, _FURTHEST) + dither).astype(np.int64)


def rounding_variance(step: float, sites: int) -> float:
    """The variance that `on_grid` adds to a total."""
    return sites * step**2 / 6


def with_class(points: Integers, positive: NDArray[np.bool_] | None) -> Integers:
    """Put the class in the lowest bit. Only the site with the label passes it, so it is in the totals once."""
    return 2 * points if positive is None else 2 * points + positive


def by_class(totals: Integers) -> tuple[Integers, Integers]:
    """Return the totals of the negative rows, and those of the positive rows."""
    return totals[totals & 1 == 0] >> 1, totals[totals & 1 == 1] >> 1


def signs_and_margins(totals: Integers) -> tuple[Integers, Integers]:
    """Return +1 or −1 for each row's class, and its total times that."""
    signs = 2 * (totals & 1) - 1
    return signs, signs * (totals >> 1)


def encode(key: Key, party: PartyIndex, points: Integers) -> tuple[bytes, NDArray[np.uint32]]:
    """Return one site's shuffled and masked part, and the order in which it lists the rows."""
    [order] = shuffles.permutations(key.derive("rows"), 1, len(points))
    masked = points[order].view(np.uint64) + party.cancelling_mask(key.derive("parts"), len(points))
    return masked.tobytes(), order


def decode(parts: Sequence[bytes]) -> Integers:
    totals = unpack(parts[0], np.int64).copy()
    for part in parts[1:]:
        totals += unpack(part, np.int64, len(totals))
    return totals
