"""Greedy forward ranking with lazy evaluation, which is exact but measures as few pairs as it can."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from optimizer.arrays import Indices, Integers
from optimizer.information.criteria import MRMR, Criterion

# The size of each pick's first batch. Both limits double with every batch, so a pick takes few round trips.
_PAIRS_PER_BATCH = 128
_PAIRS_PER_CANDIDATE = 8


@dataclass
class Ranking:
    """Picks, one at a time, the candidate that scores highest against the earlier picks.

    The candidates in `first` are picked before all others. The redundancy terms that are known so far give an upper
    bound on each score. A candidate is picked once it has the highest bound and all its terms are known. Ties go to the
    lowest index.

    Call `advance` and `record` in turn. The fields hold the whole state.
    """

    relevance: Integers
    top: int
    criterion: Criterion = MRMR
    first: Sequence[int] = ()
    picks: list[int] = field(default_factory=list)
    redundancy: Integers = field(init=False)
    """For each candidate, the sum or the maximum of its known terms, depending on the criterion."""
    unmeasured: NDArray[np.bool_] = field(init=False)
    """Which terms are still unknown, shaped (picks, candidates)."""
    outstanding: Integers = field(init=False)
    """For each candidate, the number of its unknown terms."""
    batches: int = 0

    def __post_init__(self) -> None:
        self.top = min(max(self.top, len(self.first)), len(self.relevance))
        self.redundancy = np.full(len(self.relevance), self.criterion.empty)
        self.outstanding = np.zeros(len(self.relevance), np.int64)
        self.unmeasured = np.zeros((self.top, len(self.relevance)), bool)

    def advance(self) -> Indices:
        """Make every pick that the known terms decide. Return the (candidate, pick) pairs to measure next, if any."""
        while len(self.picks) < self.top:
            candidates = rest = np.delete(np.arange(len(self.relevance)), self.picks)
            if len(self.picks) < len(self.first):
                candidates = np.setdiff1d(self.first, self.picks)
            if not self.criterion.lazy and self.outstanding[candidates].any():
                step, candidate = np.nonzero(self.unmeasured[: len(self.picks), candidates])
                return np.column_stack([candidates[candidate], np.array(self.picks)[step]])
            bounds = self.criterion.sort_key(self.relevance[candidates], self.redundancy[candidates], len(self.picks))
            leader = int(candidates[bounds.argmax()])
            if self.outstanding[leader]:
                return self._batch(candidates, bounds)
            self.unmeasured[len(self.picks), rest] = True
            self.outstanding[rest] += 1
            self.picks.append(leader)
            self.batches = 0
        return np.empty((0, 2), np.intp)

    def record(self, pairs: Indices, terms: Integers) -> None:
        """Take in the redundancy terms of the pairs that `advance` returned."""
        candidates, picks = pairs.T
        step = np.zeros(len(self.relevance), np.intp)
        step[self.picks] = np.arange(len(self.picks))
        self.unmeasured[step[picks], candidates] = False
        self.criterion.accumulate.at(self.redundancy, candidates, terms)
        np.subtract.at(self.outstanding, candidates, 1)
        self.batches += 1

    def scores(self) -> list[tuple[float, float, float]]:
        """Return each pick's relevance, redundancy and score at the time that it was picked, in bits."""
        return [
            self.criterion.in_bits(int(self.relevance[pick]), int(self.redundancy[pick]), before)
            for before, pick in enumerate(self.picks)
        ]

    def restore(self, picks: list[int], redundancy: Integers, unmeasured: NDArray[np.bool_]) -> None:
        """Resume from the state just after a pick. `unmeasured` has a row for each pick."""
        self.picks, self.redundancy, self.batches = picks, redundancy, 0
        self.unmeasured[: len(picks)] = unmeasured
        self.outstanding = unmeasured.sum(axis=0)

    def _batch(self, candidates: Indices, bounds: NDArray[np.number]) -> Indices:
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
