"""The ranking criteria, which score a candidate X against the features picked so far, for a label Y.

Each picked feature S gives the candidate one redundancy term. For mRMR and MIQ, the term is I(X;S). For JMI and CMIM it
is I(X;Y) − I(X;Y|S), which is negative if the two features tell more together than apart.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from optimizer.arrays import Integers
from optimizer.information.estimators import BIT

_FLOOR = 0.0001  # Added to MIQ's denominator, in bits, as in Peng's mRMR program.


@dataclass(frozen=True)
class Criterion:
    joint: bool = False
    """Whether a pair's term is I(X;Y) − I(X;Y|S) rather than I(X;S)."""
    worst: bool = False
    """Whether the redundancy is the highest of the terms rather than their mean."""
    quotient: bool = False
    """Whether the score is relevance / redundancy rather than relevance − redundancy."""

    @property
    def lazy(self) -> bool:
        """Whether lazy greedy evaluation is exact: a further term can only lower a score, so most can be skipped."""
        return self.worst or not self.joint

    @property
    def accumulate(self) -> np.ufunc:
        """The operation that accumulates a candidate's redundancy terms."""
        return np.maximum if self.worst else np.add

    @property
    def empty(self) -> int:
        """The accumulated redundancy of a candidate that has no terms yet."""
        return -1024 * BIT if self.worst else 0

    def sort_key(self, relevance: Integers, accumulated: Integers, picks: int) -> NDArray[np.number]:
        """Return values that sort as the scores do. They are integers where possible, so that ties are exact."""
        if not picks:
            return relevance
        if self.quotient:
            return relevance / (accumulated / picks + _FLOOR * BIT)
        return relevance * (1 if self.worst else picks) - accumulated

    def in_bits(self, relevance: int, accumulated: int, picks: int) -> tuple[float, float, float]:
        """Return the relevance, the redundancy and the score in bits. The first pick's score is its relevance."""
        relevance_bits = relevance / BIT
        if not picks:
            return relevance_bits, 0.0, relevance_bits
        redundancy = accumulated / BIT / (1 if self.worst else picks)
        return (
            relevance_bits,
            redundancy,
            relevance_bits / (redundancy + _FLOOR) if self.quotient else relevance_bits - redundancy,
        )


MRMR = Criterion()
CRITERIA = {
    "mrmr": MRMR,
    "miq": Criterion(quotient=True),
    "jmi": Criterion(joint=True),
    "cmim": Criterion(joint=True, worst=True),
}
