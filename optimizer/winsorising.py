"""Where a column's most extreme values are pulled in to."""

import numpy as np

from optimizer.arrays import Floats

Ranks = tuple[int, int]
"""Winsorising pulls values in to the k-th lowest and the k-th highest. A rank of 1 leaves that end alone."""
UNCHANGED: Ranks = (1, 1)


def bounds_of(values: Floats, ranks: Ranks) -> tuple[float | None, float | None]:
    present = values[~np.isnan(values)]
    low, high = min(ranks[0], len(present)) - 1, max(len(present) - ranks[1], 0)
    ordered = np.partition(present, [low, high])
    return float(ordered[low]) if ranks[0] > 1 else None, float(ordered[high]) if ranks[1] > 1 else None
