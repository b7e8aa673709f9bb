"""What a column takes to store, and what is left of it in fewer bits. Both come from the training rows."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from optimizer.arrays import Floats, Indices
from optimizer.information.binning import bin_edges
from site_agent.reading.cells import Column, Text

_ROUNDS = 20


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


@dataclass(frozen=True)
class Rounding:
    """Each number becomes the mean of its bin."""

    edges: tuple[float, ...]
    means: tuple[float, ...]

    def apply(self, column: Floats) -> Floats:
        return np.where(np.isnan(column), np.nan, np.take(self.means, np.searchsorted(self.edges, column, "right")))


def quantised(column: Column, training: Indices, bits: int, min_count: int) -> Column:
    if isinstance(column, Text):
        return replace(column, most_levels=2**bits)
    rounding, exact = rounding_of(column, training, bits, min_count)
    if rounding is None:
        return column
    result = rounding.apply(column)
    result[exact] = column[exact]
    return result


def rounding_of(column: Floats, training: Indices, bits: int, min_count: int) -> tuple[Rounding | None, Indices]:
    """Fit a rounding to 2^bits codes, one of them for missing values. Also return the training rows that stay exact.

    An analyst can subtract one variant from another, so no such difference may come down to a few rows.
    """
    rows = training[~np.isnan(column[training])]
    values, bins = column[rows].astype(np.float64), 2**bits - (len(rows) < len(training))
    ordered = np.sort(values)
    if np.count_nonzero(ordered[1:] != ordered[:-1]) < bins:
        return None, rows
    edges = _well_filled(bin_edges(ordered, bins), ordered, min_count)
    codes, unit = np.searchsorted(edges, values, "right"), abs(values).max()
    rounded = np.ones(len(rows), bool)
    for _ in range(_ROUNDS):
        sizes = np.bincount(codes, rounded)
        # From each bin's lowest value, so that a bin of equal values has exactly that mean.
        lows = np.append(ordered[0], edges)
        means = lows + unit * np.bincount(codes, rounded * (values / unit - lows[codes] / unit)) / np.maximum(sizes, 1)
        if not len(exposed := _exposed(rounded * np.square(values / unit - means[codes] / unit), min_count)):
            return Rounding(tuple(edges.tolist()), tuple(means.tolist())), rows[~rounded]
        rounded[exposed] = False
    return None, rows


def _well_filled(edges: Floats, ordered: Floats, min_count: int) -> Floats:
    """Merge bins until each has enough rows."""
    starts = [0]
    for start in np.searchsorted(ordered, edges).tolist():
        if min(start - starts[-1], len(ordered) - start) >= min_count:
            starts.append(start)
    return ordered[starts[1:]]


def _exposed(errors: Floats, min_count: int) -> Indices:
    """The rows to leave exact, so that any `min_count` − 1 of the rest hold at most 1 − 1/`min_count` of the error."""
    order = np.argsort(-errors, kind="stable")
    rest = np.append(errors[order][::-1].cumsum()[::-1], np.zeros(min_count))
    hidden = rest[min_count - 1 :][: len(errors) + 1] * min_count >= rest[: len(errors) + 1] * (1 - 1e-9)
    return order[: hidden.argmax()]
