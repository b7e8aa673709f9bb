"""Which rows train, validate and test. A row's set follows from its own ID, group or date, whatever the others are."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from protocol import messages_pb2 as pb
from protocol.aggregates import ids
from protocol.arrays import Codes, Floats, Indices
from protocol.errors import ColonnadeError
from site_agent.reading.cells import Text, holds_dates
from site_agent.reading.table import Table


@dataclass(frozen=True)
class RowSets:
    draws: Floats
    """A public hash of each row's ID, in [0, 1)."""
    holdout: float
    column: str = ""
    """Of groups or, with a cutoff, of dates. Its site decides the sets, and they are `given`."""
    cutoff: str = ""
    given: Codes | None = None
    groups: Indices | None = None
    """Each row's, by number, at the site that owns them."""

    @classmethod
    def by_id(cls, names: pa.Array, holdout: float, column: str = "", cutoff: str = "") -> "RowSets":
        return cls(ids.uniform("row set", names), holdout, column, cutoff)

    def by_column(self, table: Table, name: str, positions: Indices) -> tuple["RowSets", int]:
        """The sets, and how many rows lack a value. Such a row is a group of its own, or lies before the cutoff."""
        if self.cutoff:
            values, first = _ordered(table, name, self.cutoff)
            late, lacking = values[positions] >= first, np.isnan(values[positions])
            codes = np.where(late, np.where(self.draws < 0.5, pb.TEST, pb.VALIDATION), pb.TRAINING).astype(np.uint8)
            return replace(self, given=codes), int(lacking.sum())
        names = pc.utf8_lower(table.keys(name).take(positions))
        lacking = pc.equal(names, "").to_numpy(zero_copy_only=False)
        draws = np.where(lacking, self.draws, ids.uniform("group", names))
        groups = np.unique(draws, return_inverse=True)[1]
        return replace(self, given=RowSets(draws, self.holdout).codes, groups=groups), int(lacking.sum())

    @property
    def rule(self) -> str:
        """As the analyst asked for it."""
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
        """Near `distance`, and whatever the holdout it says nothing about any ID."""
        moved = round(len(self.draws) * abs(self.holdout - other.holdout))
        return len(np.setxor1d(self.draws, other.draws)) + moved

    @property
    def expected_counts(self) -> list[int]:
        """Near `counts`, and they say nothing about any ID."""
        return [round(len(self.draws) * share) for share in (1 - self.holdout, self.holdout / 2, self.holdout / 2)]


def _ordered(table: Table, name: str, cutoff: str) -> tuple[Floats, float]:
    """A column of dates, or of numbers such as years, and the cutoff in the same unit."""
    [values] = table.read([name])
    if isinstance(values, Text):
        raise ColonnadeError(f"column {name!r} holds neither dates nor numbers; check --date, or use --group")
    dated = holds_dates(table.load([name])[0], table.spelling)
    if dated != (cutoff.count("-") == 2):
        kind = "dates, so --cutoff must be one, as in 2026-01-31" if dated else "numbers, so --cutoff must be one too"
        raise ColonnadeError(f"column {name!r} holds {kind}")
    return values, (date.fromisoformat(cutoff) - date(1970, 1, 1)).days if dated else float(cutoff)
