"""Which rows train, validate and test. A row's set follows from its ID, whatever the other rows are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from protocol import messages_pb2 as pb
from protocol.arrays import Codes, Floats
from protocol.errors import ColonnadeError


@dataclass(frozen=True)
class RowSets:
    draws: Floats
    """A public hash of each row's ID, in [0, 1)."""
    holdout: float

    def __post_init__(self) -> None:
        if not 0 <= self.holdout < 1:
            raise ColonnadeError("--holdout must be at least 0 and below 1")

    @cached_property
    def codes(self) -> Codes:
        """Each row's `RowSet`. Test rows come first, so a larger holdout keeps the test rows of a smaller one."""
        limits = [self.draws < self.holdout / 2, self.draws < self.holdout]
        return np.select(limits, [pb.TEST, pb.VALIDATION], pb.TRAINING).astype(np.uint8)

    @property
    def counts(self) -> list[int]:
        return np.bincount(self.codes, minlength=3).tolist()

    def differences(self, other: "RowSets") -> list[int]:
        """For each set, the rows that only one of the two has in it."""
        if np.array_equal(self.draws, other.draws):
            return [int(np.count_nonzero((self.codes == k) != (other.codes == k))) for k in range(3)]
        return [len(np.setxor1d(self.draws[self.codes == k], other.draws[other.codes == k])) for k in range(3)]

    @property
    def expected_counts(self) -> list[int]:
        """Near `counts`, and they say nothing about any ID."""
        return [round(len(self.draws) * share) for share in (1 - self.holdout, self.holdout / 2, self.holdout / 2)]
