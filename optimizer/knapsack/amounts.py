"""Gains and costs in exact arithmetic.

An amount stands for the decimal number that was written, not for the nearest float, so 0.1 + 0.2 fits in 0.3.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from optimizer.arrays import Floats, Indices

BigIntegers = NDArray[np.object_]
"""An array of Python's integers, which do not overflow."""


def exactly(amount: float) -> Fraction:
    """Return the shortest decimal that rounds to `amount`, as a fraction: 0.1 becomes 1/10."""
    return Fraction(repr(float(amount)))


@dataclass(frozen=True)
class Amounts:
    """One amount for each catalog row, held as integer multiples of a common unit."""

    integers: BigIntegers
    unit: Fraction
    largest: int
    """The largest absolute value in `integers`, or 1 if all are zero."""
    scaled: Floats
    """`integers / largest`, for work that need not be exact."""

    @classmethod
    def of(cls, amounts: Iterable[float]) -> "Amounts":
        ratios = [Decimal(repr(float(amount))).as_integer_ratio() for amount in amounts]
        denominator = math.lcm(*{divisor for _, divisor in ratios})
        integers = np.array([numerator * (denominator // divisor) for numerator, divisor in ratios], object)
        integers //= (common := math.gcd(*integers) or 1)
        largest = int(abs(integers).max()) or 1
        return cls(integers, Fraction(common, denominator), largest, (integers / largest).astype(float))

    def __neg__(self) -> "Amounts":
        return Amounts(-self.integers, self.unit, self.largest, -self.scaled)

    def total(self, rows: Indices) -> Fraction:
        return self.integers[rows].sum() * self.unit
