"""A shard holds the bins of some of a site's columns. A site has one shard, or one at each of its workers.

A shard bins any column that it is asked about and does not have yet. So a worker that replaces a lost one catches up by
itself.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from optimizer.information.estimators import information_among, mutual_information
from protocol import columns as numbering
from protocol.aggregates import pairs
from protocol.arrays import Codes, Indices
from protocol.crypto.keys import Key
from protocol.errors import ColonnadeError
from protocol.host.cores import on_every_core, slices
from site_agent.governance.policy import Policy
from site_agent.reading.cells import Text
from site_agent.rows.alignment import open_data
from site_agent.rows.categories import bins_of
from site_agent.rows.offer import OfferedColumns
from site_agent.scratch import BinFile, OpenFile, for_bins


@dataclass(frozen=True)
class BinningPlan:
    """Everything that decides the bins and the relevance."""

    name: str
    policy: Policy
    edition: str
    offered: Sequence[str]
    positions: Indices
    """The positions of the training rows in the table, in the order in which their codes are stored."""
    label: Codes
    bins: int
    corrected: bool


@dataclass(frozen=True)
class EncodeTask:
    """A task to encode some columns of one side of a batch of pairs. See `pairs.encode`."""

    key: Key
    side: int
    numbers: list[int]
    places: Indices
    bins: int
    runs: Sequence[int]


@dataclass(frozen=True)
class MeasureTask:
    """A task to measure a batch of pairs whose columns are all in one shard, so that nothing need be shuffled."""

    left: list[int]
    right: list[int]
    corrected: bool
    classes: Sequence[int]


class Shard:
    def __init__(self, plan: BinningPlan, offer: OfferedColumns, file: OpenFile) -> None:
        self._plan, self._offer = plan, offer
        self._file = BinFile(file, len(plan.offered), len(plan.positions))
        self._variants: dict[int, int] = {}

    @classmethod
    def for_worker(cls, plan: BinningPlan) -> "Shard":
        """Create a worker's shard. It leaves no file behind, since the site may have the machine only briefly."""
        if plan.policy.edition != plan.edition:
            raise ColonnadeError("a worker cannot see the site's file, or it has changed; put it on shared storage")
        offer = OfferedColumns(open_data(plan.policy), plan.offered, plan.positions, plan.policy.rules)
        return cls(plan, offer, for_bins(plan.name))

    def relevance(self, numbers: list[int]) -> list[tuple[int, int, int]]:
        """Return each column's relevance, its number of bins, and whether it is text that is mostly numbers."""
        plan, slots = self._plan, self._slots(numbers)
        parts = slices(len(slots), pairs.CELLS_PER_BATCH // len(plan.label))
        values = on_every_core(
            lambda part: mutual_information(self._file.codes[slots[part]], plan.label[None], plan.corrected), parts
        )
        return list(zip((value for part in values for value in part.tolist()), *self._file.about(slots), strict=True))

    def pair(self, tasks: list[EncodeTask | MeasureTask]) -> list[Any]:
        wanted = set[int]().union(
            *(task.numbers if isinstance(task, EncodeTask) else task.left + task.right for task in tasks)
        )
        slot_of = dict(zip(wanted, self._slots(list(wanted)), strict=True))

        def slots(numbers: list[int]) -> Indices:
            return np.fromiter(map(slot_of.__getitem__, numbers), np.intp, len(numbers))

        def work(task: EncodeTask | MeasureTask) -> Any:
            codes = self._file.codes
            if isinstance(task, MeasureTask):
                return information_among(codes, slots(task.left), slots(task.right), task.corrected, task.classes)
            return pairs.encode(task.key, task.side, codes, slots(task.numbers), task.places, task.bins, task.runs)

        return on_every_core(work, tasks)

    def _slots(self, numbers: list[int]) -> list[int]:
        """Return each column's slot in the bin file, after binning the columns that are not there yet."""
        plan, file = self._plan, self._file
        for number in filter(lambda number: numbering.parts_of(number)[1], numbers):
            self._variants.setdefault(number, len(plan.offered) + len(self._variants))
        file.reserve(len(plan.offered) + len(self._variants))
        slot_of = {number: self._variants.get(number, number) for number in numbers}
        for portion in self._offer.portions([number for number in numbers if not file.has(slot_of[number])]):

            def store(part: slice, portion: list[Any] = portion) -> None:
                for number, column in portion[part]:
                    codes = bins_of(column.take(plan.positions), plan.bins, plan.policy.rules)
                    file.put(slot_of[number], codes, isinstance(column, Text) and column.mostly_numbers)

            on_every_core(store, slices(len(portion), (1 << 18) // len(plan.positions)))
        return list(slot_of.values())


class WorkerPool(Protocol):
    """A site's workers, each with a shard."""

    @property
    def size(self) -> int: ...

    def call(
        self, plan: BinningPlan, method: Callable[[Shard, Any], list[Any]], work: Sequence[Any]
    ) -> list[list[Any]]:
        """Call `method` on each worker's shard with that worker's part of `work`, and return the answers."""

    def release(self) -> None:
        """Let the workers drop their shards, because the job is over."""
