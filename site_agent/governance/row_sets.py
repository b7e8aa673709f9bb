"""Which rows train, validate and test. A row's set follows from its own ID, group or date, whatever the others are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from protocol import messages_pb2 as pb
from protocol.aggregates import ids
from protocol.arrays import Codes, Floats, Indices
from protocol.errors import ColonnadeError


@dataclass(frozen=True)
class RowSets:
    draws: Floats
    """A public hash of each row's ID, in [0, 1)."""
    holdout: float
    column: str = ""
    """The name of a column of groups or, with a cutoff, of dates. Its site decides the sets, which are then `given`."""
    cutoff: str = ""
    given: Codes | None = None
    groups: Indices | None = None
    """The number of each row's group. Only the site that owns the column has them."""

    @classmethod
    def by_id(cls, names: pa.Array, holdout: float, column: str = "", cutoff: str = "") -> "RowSets":
        return cls(ids.uniform("row set", names), holdout, column, cutoff)

    @property
    def rule(self) -> str:
        """The options with which the analyst asked for these sets."""
        if self.cutoff:
            return f"--date {self.column} --cutoff {self.cutoff}"
        return f"--holdout {self.holdout:g}" + (f" --group {self.column}" if self.column else "")

    def __post_init__(self) -> None:
        if not 0 <= self.holdout < 1:
            raise ColonnadeError("--holdout must be at least 0 and below 1")

    @cached_property
    def codes(self) -> Codes:
        """Each row's `RowSet`. Test rows come first, so a larger holdout keeps the test rows of a smaller one."""
        if self.given is not None:
            return self.given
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

    def distance(self, other: "RowSets") -> int:
        """The rows that only one of the two has, or that lie in different sets."""
        _, own, others = np.intersect1d(self.draws, other.draws, return_indices=True)
        return len(self.draws) + len(other.draws) - len(own) - int(np.sum(self.codes[own] == other.codes[others]))

    def expected_distance(self, other: "RowSets") -> int:
        """An estimate of `distance` that says nothing about any ID, whatever the holdout."""
        moved = round(len(self.draws) * abs(self.holdout - other.holdout))
        return len(np.setxor1d(self.draws, other.draws)) + moved

    @property
    def expected_counts(self) -> list[int]:
        """Estimates of `counts` that say nothing about any ID."""
        return [round(len(self.draws) * share) for share in (1 - self.holdout, self.holdout / 2, self.holdout / 2)]
