"""Gains and costs in exact arithmetic. An amount means the decimal that was written, so 0.1 + 0.2 fits in 0.3."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from optimizer.arrays import Floats, Indices

Wholes = NDArray[np.object_]
"""Python's integers, which do not overflow."""


def exactly(amount: float) -> Fraction:
    return Fraction(repr(float(amount)))


@dataclass(frozen=True)
class Amounts:
    """One for each catalog row, as whole multiples of a common unit."""

    whole: Wholes
    unit: Fraction
    top: int
    """The largest size in `whole`, or 1."""
    scaled: Floats
    """whole / top, for work that need not be exact."""

    @classmethod
    def of(cls, amounts: Iterable[float]) -> "Amounts":
        ratios = [Decimal(repr(float(amount))).as_integer_ratio() for amount in amounts]
        denominator = math.lcm(*{below for _, below in ratios})
        whole = np.array([above * (denominator // below) for above, below in ratios], object)
        whole //= (common := math.gcd(*whole) or 1)
        top = int(abs(whole).max()) or 1
        return cls(whole, Fraction(common, denominator), top, (whole / top).astype(float))

    def __neg__(self) -> "Amounts":
        return Amounts(-self.whole, self.unit, self.top, -self.scaled)

    def total(self, rows: Indices) -> Fraction:
        return self.whole[rows].sum() * self.unit
