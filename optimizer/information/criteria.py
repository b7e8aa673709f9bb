"""How a candidate X scores against the picked features S, for a label Y.

Each pick gives a candidate one term of redundancy. For mRMR and MIQ it is I(X;S). For JMI and CMIM it is
I(X;Y) − I(X;Y|S), which is negative where two features tell more together than apart.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from optimizer.arrays import Integers
from optimizer.information.estimators import BIT

_FLOOR = 0.0001  # Bits, as in Peng's program.


@dataclass(frozen=True)
class Criterion:
    joint: bool = False
    """Whether a pair's measure is I(X,S;Y) rather than I(X;S)."""
    worst: bool = False
    """Whether redundancy is the highest term rather than their mean."""
    quotient: bool = False
    """Whether the score is relevance over redundancy rather than less it."""

    @property
    def lazy(self) -> bool:
        """Whether a further term can only lower a score, so that most pairs need not be measured."""
        return self.worst or not self.joint

    @property
    def gather(self) -> np.ufunc:
        return np.maximum if self.worst else np.add

    @property
    def empty(self) -> int:
        """What no terms gather to."""
        return -1024 * BIT if self.worst else 0

    def merit(self, relevance: Integers, gathered: Integers, picks: int) -> NDArray[np.number]:
        """In the order of the scores, and in whole numbers where possible, so that ties are exact."""
        if not picks:
            return relevance
        if self.quotient:
            return relevance / (gathered / picks + _FLOOR * BIT)
        return relevance * (1 if self.worst else picks) - gathered

    def in_bits(self, relevance: int, gathered: int, picks: int) -> tuple[float, float, float]:
        """Relevance, redundancy and score. The first pick scores its relevance."""
        worth = relevance / BIT
        if not picks:
            return worth, 0.0, worth
        overlap = gathered / BIT / (1 if self.worst else picks)
        return worth, overlap, worth / (overlap + _FLOOR) if self.quotient else worth - overlap


MRMR = Criterion()
CRITERIA = {
    "mrmr": MRMR,
    "miq": Criterion(quotient=True),
    "jmi": Criterion(joint=True),
    "cmim": Criterion(joint=True, worst=True),
}
