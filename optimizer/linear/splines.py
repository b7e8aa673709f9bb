"""Linear splines. Beside a column x, a model gets a term for each knot: x clipped between it and the previous knot.

Hinge functions would span the same space. But a long tail makes them all highly correlated, and a penalty then flattens
the spline.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from optimizer.arrays import Floats, Indices
from optimizer.information.binning import bin_edges

_PIECES = 5
_ROWS_PER_PIECE = 20

Piece = tuple[float | None, float]
"""The knots between which a term follows x. The first term has no lower knot."""


def term(values: Floats, piece: Piece) -> Floats:
    return np.clip(values.astype(np.float64), *piece)


def knots(ordered: Floats, may_be_piece: Callable[[Floats], bool]) -> list[float]:
    """Choose knots near the quintiles. Each is rounded to the scale of their spacing, so that it is no row's value."""
    pieces, runs = min(_PIECES, len(ordered) // _ROWS_PER_PIECE), np.diff(_starts(ordered))
    if pieces < 2 or len(runs) < 3:
        return []
    # A value that most rows share counts as one piece, so that the other rows get knots too.
    spread = np.repeat(ordered[runs.cumsum() - 1], np.minimum(runs, (len(ordered) - runs.max()) // (pieces - 1) + 1))
    cuts = np.searchsorted(spread, bin_edges(spread, pieces)).tolist()
    middles = [float(spread[(start + end) // 2]) for start, end in pairwise([0, *cuts, len(spread)])]
    found, start = [], 0
    for cut, (below, above) in zip(cuts, pairwise(middles), strict=True):
        digits = -math.floor(math.log10(max(above / 2 - below / 2, 1e-300)))
        knot = round(float(spread[cut - 1]) / 2 + float(spread[cut]) / 2, digits) + 0.0
        if knot <= float(ordered[0]):
            knot = round(knot + 10.0**-digits, digits)
        end = int(np.searchsorted(ordered, np.float64(knot), "right"))
        if start < end < len(ordered) and may_be_piece(ordered[start:end]) and may_be_piece(ordered[end:]):
            found.append(knot)
            start = end
    # With an intercept and the line itself, d values leave room for d − 2 terms.
    return found[: len(runs) - 2]


def _starts(ordered: Floats) -> Indices:
    return np.concatenate([[0], np.flatnonzero(ordered[1:] != ordered[:-1]) + 1, [len(ordered)]])


def spline_matters(line: Floats, terms: Sequence[Floats], targets: Floats) -> bool:
    """Whether the spline terms improve the least-squares fit of the line alone, by a χ² test at p < 0.001.

    All are standardised, and `targets` has one in each row.
    """
    columns, rows = np.stack([line, *terms]), len(line)
    gram, products = columns @ columns.T / rows, columns @ targets.T / rows
    explained = (products * np.linalg.lstsq(gram, products, rcond=1e-10)[0]).sum(axis=0)
    statistic = rows * ((explained - products[0] ** 2) / np.maximum(1 - explained, 1e-9)).sum()
    freedom = len(terms) * len(targets)
    variance = 2 / (9 * freedom)  # Of the cube root of χ² / freedom, which is nearly normal.
    return bool(statistic > freedom * (1 - variance + 3.09 * variance**0.5) ** 3)
