"""What a column takes to store, and what is left of it in fewer bits. Both come from the training rows."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from optimizer.arrays import Floats, Indices
from optimizer.binning import bin_edges
from site_agent.cells import Column, Text


def storage_of(training: Column) -> int:
    """Bytes for each row: the narrowest type that holds every number exactly, or the mean length of text.

    It is the same whatever the file's format.
    """
    if isinstance(training, Text):
        return int(np.ceil(pc.binary_length(training.names).to_numpy()[training.codes].mean()))
    present = training[~np.isnan(training)]
    if (present == np.floor(present)).all():
        low, high = present.min(initial=0), present.max(initial=0)
        for size in (1, 2, 4):
            if (low >= 0 and high < 2 ** (8 * size)) or (low >= -(half := 2 ** (8 * size - 1)) and high < half):
                return size
    with np.errstate(over="ignore"):
        return 4 if (present.astype(np.float32) == present).all() else 8


def quantised(column: Column, training: Indices, bits: int, min_count: int) -> Column:
    """Each number becomes the mean of one of 2^bits bins of equal frequency. Gaps stay gaps."""
    if isinstance(column, Text):
        return replace(column, most_levels=2**bits)
    ordered = np.sort(column[training])
    ordered = ordered[~np.isnan(ordered)].astype(np.float64)
    if not len(ordered):
        return column
    edges = bin_edges(ordered, 2**bits)
    starts = np.append(0, np.searchsorted(ordered, edges))
    sizes = np.diff(starts, append=len(ordered))
    if _moved(ordered, starts) < min_count:
        return column  # Its difference from the whole column would be those few rows.
    means = np.add.reduceat(ordered / np.repeat(sizes, sizes), starts)
    return np.where(np.isnan(column), np.nan, means[np.searchsorted(edges, column, "right")])


def _moved(ordered: Floats, starts: Indices) -> int:
    """How many rows differ from the commonest value of their bin."""
    runs = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    longest = np.maximum.reduceat(np.diff(runs, append=len(ordered)), np.searchsorted(runs, starts))
    return int(len(ordered) - longest.sum())
