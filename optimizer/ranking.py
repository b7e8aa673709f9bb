"""Exact mRMR that measures as few pairs as it can."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from optimizer.arrays import Indices, Integers

# The first batch of each pick. Both limits double with every further batch, so a pick takes few round trips.
_PAIRS_PER_BATCH = 128
_PAIRS_PER_CANDIDATE = 8


@dataclass
class Ranking:
    """Picks, one by one, the candidate X with the highest I(X;Y) − mean over the picked S of I(X;S).

    Redundancy is never negative, so the terms known so far bound a score from above. A candidate wins once
    it leads on those bounds with every term known. Ties go to the lowest index.

    Alternate `advance` and `record`. The fields are the whole state.
    """

    relevance: Integers
    top: int
    picks: list[int] = field(default_factory=list)
    redundancy: Integers = field(init=False)
    """For each candidate, the sum of its known terms."""
    unmeasured: NDArray[np.bool_] = field(init=False)
    """By pick, then by candidate."""
    outstanding: Integers = field(init=False)
    """For each candidate, the number of its unknown terms."""
    batches: int = 0

    def __post_init__(self) -> None:
        self.top = min(self.top, len(self.relevance))
        self.redundancy, self.outstanding = np.zeros((2, len(self.relevance)), np.int64)
        self.unmeasured = np.zeros((self.top, len(self.relevance)), bool)

    def advance(self) -> Indices:
        """Make every pick that is settled. Return the (candidate, pick) pairs to measure, or none if done."""
        while len(self.picks) < self.top:
            candidates = np.delete(np.arange(len(self.relevance)), self.picks)
            # Scores times the number of picks, which keeps them whole numbers.
            bounds = (self.relevance * max(len(self.picks), 1) - self.redundancy)[candidates]
            leader = int(candidates[bounds.argmax()])
            if self.outstanding[leader]:
                return self._batch(candidates, bounds)
            self.unmeasured[len(self.picks), candidates] = True
            self.outstanding[candidates] += 1
            self.picks.append(leader)
            self.batches = 0
        return np.empty((0, 2), np.intp)

    def record(self, pairs: Indices, information: Integers) -> None:
        candidates, picks = pairs.T
        step = np.zeros(len(self.relevance), np.intp)
        step[self.picks] = np.arange(len(self.picks))
        self.unmeasured[step[picks], candidates] = False
        np.add.at(self.redundancy, candidates, information)
        np.subtract.at(self.outstanding, candidates, 1)
        self.batches += 1

    def restore(self, picks: list[int], redundancy: Integers, unmeasured: NDArray[np.bool_]) -> None:
        """Carry on from just after a pick. `unmeasured` has a row for each pick."""
        self.picks, self.redundancy, self.batches = picks, redundancy, 0
        self.unmeasured[: len(picks)] = unmeasured
        self.outstanding = unmeasured.sum(axis=0)

    def _batch(self, candidates: Indices, bounds: Integers) -> Indices:
        pairs, each = _PAIRS_PER_BATCH << self.batches, _PAIRS_PER_CANDIDATE << self.batches
        known = self.outstanding[candidates] == 0
        can_win = ~known & (bounds >= bounds[known].max(initial=bounds.min()))
        contenders = candidates[can_win][np.argsort(-bounds[can_win], kind="stable")]
        asked = np.minimum(self.outstanding[contenders], each).cumsum()
        contenders = contenders[: np.searchsorted(asked, pairs) + 1]
        # Newest picks first: they scored about what the contenders do, so they are the likeliest near-copies.
        unknown = self.unmeasured[len(self.picks) - 1 :: -1, contenders]
        age, contender = np.nonzero(unknown & (unknown.cumsum(axis=0) <= each))
        return np.column_stack([contenders[contender], np.array(self.picks[::-1])[age]])
