"""Centres and scales a column with divisor n, and fills its missing values with the mean."""

import math
from dataclasses import dataclass

import numba
import numpy as np

from optimizer.arrays import Floats

_BULK_SAMPLE = 1000
FURTHEST = 1e12
"""A held-out value is clipped to this many standard deviations, so that it cannot overflow a score."""


@dataclass(frozen=True)
class Scaling:
    """The centre and the spread are in units of 2^exponent, so that values near 1e300 can be squared."""

    exponent: int
    centre: float
    spread: float
    bulk: float
    """How much of the scale is not due to outliers: the interquartile range of the distinct values divided by the
    scale, rounded to a power of two, and at most 1.
    """

    @classmethod
    def fit(cls, values: Floats) -> "Scaling":
        values = np.ascontiguousarray(values)
        exponent = max(math.frexp(max(np.fmax.reduce(values), -np.fmin.reduce(values)))[1], -1000)
        unit = math.ldexp(1, -exponent)
        count, total, _ = _sums(values, unit, 0.0)
        spread = math.sqrt(_sums(values, unit, total / count)[2] / len(values))
        present = values if count == len(values) else values[~np.isnan(values)]
        sample = np.unique(present[:: len(present) // _BULK_SAMPLE + 1])
        middle = float(sample[len(sample) * 3 // 4]) * unit - float(sample[len(sample) // 4]) * unit
        return cls(exponent, total / count, spread, min(1.0, 2.0 ** math.frexp(middle / spread)[1]))

    @property
    def mean(self) -> float:
        return math.ldexp(self.centre, self.exponent)

    @property
    def scale(self) -> float:
        return math.ldexp(self.spread, self.exponent)

    def apply(self, values: Floats, out: Floats | None = None) -> Floats:
        out = np.empty(len(values)) if out is None else out
        _standardise(np.ascontiguousarray(values), math.ldexp(1, -self.exponent), self.centre, self.spread, out)
        return out


_VALUES = [f"Array({real}, 1, 'C', readonly=True)" for real in ("float32", "float64")]


@numba.njit([f"({values}, float64, float64)" for values in _VALUES], nogil=True, cache=True, fastmath={"reassoc"})
def _sums(values: Floats, unit: float, centre: float) -> tuple[int, float, float]:
    """The number of values that are present, and the sums of their deviations from `centre` and of the squares."""
    count, total, squares = 0, 0.0, 0.0
    for i in range(len(values)):
        present = values[i] == values[i]
        distance = values[i] * unit - centre if present else 0.0
        count += present
        total += distance
        squares += distance * distance
    return count, total, squares


@numba.njit(
    [f"void({each}, float64, float64, float64, float64[::1])" for each in _VALUES],
    nogil=True,
    cache=True,
    error_model="numpy",
)
def _standardise(values: Floats, unit: float, centre: float, spread: float, out: Floats) -> None:
    for i in range(len(values)):
        standard = (values[i] * unit - centre) / spread
        out[i] = min(max(standard, -FURTHEST), FURTHEST) if standard == standard else 0.0
