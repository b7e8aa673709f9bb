"""Fixed-point arithmetic modulo 2⁶⁴, where a uniform mask hides a value perfectly."""

import numba
import numpy as np

from protocol.arrays import Floats, Ring
from protocol.host.cores import CORES, on_every_core, slices

_UNIT = 2.0**31
_TILE = 512  # Rows of data at a time, so that the vectors stay in the first-level cache.
_MIN_PARALLEL_PRODUCTS = 1 << 22


def quantise(values: Floats, rows: int) -> Ring:
    """Convert to fixed point some or all of a vector that has `rows` values and a mean square of at most 1.

    The whole vector then has a norm of at most 2³¹, so by Cauchy-Schwarz no dot product of two can overflow.
    """
    scaled = values * (_UNIT / rows**0.5)
    return np.rint(scaled, out=scaled).astype(np.int64).view(np.uint64)


def worst_error(rows: int) -> float:
    """Return the largest error that quantising can cause in one of the `mean_products`."""
    return rows**0.5 / _UNIT


def mean_products(products: Ring) -> Floats:
    """Turn products of quantised vectors into x·y / rows."""
    return products.view(np.int64) / _UNIT**2


def means(sums: Ring, rows: int) -> Floats:
    """Turn sums of quantised vectors into their means."""
    return np.divide(sums.view(np.int64), _UNIT * rows**0.5)


def multiply(left: Ring, right: Ring) -> Ring:
    """Return left @ right.T modulo 2⁶⁴, many times as fast as NumPy's integer product."""
    left, right = np.ascontiguousarray(left), np.ascontiguousarray(right)
    result = np.zeros((len(left), len(right)), np.uint64)
    threads = CORES if left.size * len(right) > _MIN_PARALLEL_PRODUCTS else 1
    parts = slices(len(left), -(-len(left) // threads))
    on_every_core(lambda part: _accumulate(left[part], right, result[part]), parts)
    return result


_OPERAND = "Array(uint64, 2, 'C', readonly=True)"


@numba.njit(f"void({_OPERAND}, {_OPERAND}, uint64[:, ::1])", nogil=True, cache=True)
def _accumulate(left: Ring, right: Ring, result: Ring) -> None:
    """Add left @ right.T to `result` in register blocks of 4 × 2 vectors, so that a load serves several products.

    An incomplete block repeats its last vector, and the extra sums are discarded.
    """
    last, final = len(left) - 1, len(right) - 1
    for start in range(0, left.shape[1], _TILE):
        tile = slice(start, start + _TILE)
        for i in range(0, len(left), 4):
            a, b = left[i][tile], left[min(i + 1, last)][tile]
            c, d = left[min(i + 2, last)][tile], left[min(i + 3, last)][tile]
            for j in range(0, len(right), 2):
                p, q = right[j][tile], right[min(j + 1, final)][tile]
                ap = bp = cp = dp = aq = bq = cq = dq = np.uint64(0)
                for row in range(len(p)):
                    ap, bp, cp, dp = (
                        ap + a[row] * p[row],
                        bp + b[row] * p[row],
                        cp + c[row] * p[row],
                        dp + d[row] * p[row],
                    )
                    aq, bq, cq, dq = (
                        aq + a[row] * q[row],
                        bq + b[row] * q[row],
                        cq + c[row] * q[row],
                        dq + d[row] * q[row],
                    )
                sums = ((ap, aq), (bp, bq), (cp, cq), (dp, dq))
                for k in range(min(4, len(left) - i)):
                    for m in range(min(2, len(right) - j)):
                        result[i + k, j + m] += sums[k][m]
