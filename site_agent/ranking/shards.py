"""Some of a site's columns, binned. A site is one shard, or spreads several over workers of its own.

A shard bins whatever it is asked about and lacks. So a worker that replaces a lost one needs no help to catch up.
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
class Plan:
    """All that decides the bins and the relevance."""

    name: str
    policy: Policy
    edition: str
    offered: Sequence[str]
    positions: Indices
    """Of the training rows in the table, in the order of the codes."""
    label: Codes
    bins: int
    corrected: bool


@dataclass(frozen=True)
class Half:
    """Some columns of one side of a batch of pairs. See `pairs.encode`."""

    key: Key
    side: int
    numbers: list[int]
    places: Indices
    bins: int
    runs: Sequence[int]


@dataclass(frozen=True)
class Whole:
    """A batch whose columns are all in one shard, so that nothing need be shuffled."""

    left: list[int]
    right: list[int]
    corrected: bool
    classes: Sequence[int]


class Shard:
    def __init__(self, plan: Plan, offer: OfferedColumns, file: OpenFile) -> None:
        self._plan, self._offer = plan, offer
        self._file = BinFile(file, len(plan.offered), len(plan.positions))
        self._variants: dict[int, int] = {}

    @classmethod
    def at_a_worker(cls, plan: Plan) -> "Shard":
        """It leaves no file behind, since the machine may not be the site's for long."""
        if plan.policy.edition != plan.edition:
            raise ColonnadeError("a worker cannot see the site's file, or it has changed; put it on shared storage")
        offer = OfferedColumns(open_data(plan.policy), plan.offered, plan.positions, plan.policy.rules)
        return cls(plan, offer, for_bins(plan.name))

    def relevance(self, numbers: list[int]) -> list[tuple[int, int, int]]:
        """For each column: its relevance, its number of bins, and whether it is text that is mostly numbers."""
        plan, slots = self._plan, self._slots(numbers)
        parts = slices(len(slots), pairs.CELLS_PER_BATCH // len(plan.label))
        values = on_every_core(
            lambda part: mutual_information(self._file.codes[slots[part]], plan.label[None], plan.corrected), parts
        )
        return list(zip((value for part in values for value in part.tolist()), *self._file.about(slots), strict=True))

    def pair(self, tasks: list[Half | Whole]) -> list[Any]:
        wanted = set[int]().union(
            *(task.numbers if isinstance(task, Half) else task.left + task.right for task in tasks)
        )
        slot_of = dict(zip(wanted, self._slots(list(wanted)), strict=True))

        def slots(numbers: list[int]) -> Indices:
            return np.fromiter(map(slot_of.__getitem__, numbers), np.intp, len(numbers))

        def work(task: Half | Whole) -> Any:
            codes = self._file.codes
            if isinstance(task, Whole):
                return information_among(codes, slots(task.left), slots(task.right), task.corrected, task.classes)
            return pairs.encode(task.key, task.side, codes, slots(task.numbers), task.places, task.bins, task.runs)

        return on_every_core(work, tasks)

    def _slots(self, numbers: list[int]) -> list[int]:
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

    def call(self, plan: Plan, method: Callable[[Shard, Any], list[Any]], work: Sequence[Any]) -> list[list[Any]]:
        """Give each worker's shard its part of the work."""

    def release(self) -> None:
        """The job is over, so the workers can forget their shards."""
