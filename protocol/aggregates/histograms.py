"""The histogram of a model's scores, when each site knows only its own part of every score.

Sites round their parts to a grid, apply one fresh shared permutation, and add masks that cancel.
The decoder learns the rounded totals in a secret order: their histogram, and no site's part.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from protocol.arrays import Floats, Integers, unpack
from protocol.crypto import shuffles
from protocol.crypto.keys import Key, PartyIndex

POINTS_PER_UNIT = 64
"""A grid this coarse keeps the decoder from following an ordinary row from one step to the next."""

_FURTHEST = 2.0**52  # Leaves room to add up hundreds of sites.


def on_grid(scores: Floats, step: float, dither: Floats | float) -> Integers:
    """Round without bias. Rounding to the nearest point would shift all rows of a category the same way."""
    return np.floor(np.clip(scores / step, -_FURTHEST, _FURTHEST) + dither).astype(np.int64)


def rounding_variance(step: float, sites: int) -> float:
    """The variance that `on_grid` adds to a total."""
    return sites * step**2 / 6


def with_class(scores: Floats, step: float, positive: NDArray[np.bool_], party: PartyIndex) -> Integers:
    """Points with the class in the lowest bit, so that the totals give one histogram for each class.

    They are rounded to the nearest, since a dither would break the ties that an AUC must count as half.
    """
    return 2 * on_grid(scores, step, 0.5) + (positive & party.first)


def by_class(totals: Integers) -> tuple[Integers, Integers]:
    """The totals of the negative rows and of the positive rows."""
    return totals[totals & 1 == 0] >> 1, totals[totals & 1 == 1] >> 1


def encode(key: Key, party: PartyIndex, points: Integers) -> tuple[bytes, NDArray[np.uint32]]:
    """One site's part, and the order in which it lists the rows."""
    [order] = shuffles.permutations(key.derive("rows"), 1, len(points))
    masked = points[order].view(np.uint64) + party.cancelling_mask(key.derive("parts"), len(points))
    return masked.tobytes(), order


def decode(parts: Sequence[bytes]) -> Integers:
    totals = unpack(parts[0], np.int64).copy()
    for part in parts[1:]:
        totals += unpack(part, np.int64, len(totals))
    return totals
