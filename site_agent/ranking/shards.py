"""A shard holds the bins of some of a site's columns. A site has one shard, or one at each of its workers.

A shard bins any column that it is asked about and does not have yet. So a worker that replaces a lost one catches up by
itself.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from optimizer.information.estimators import information_among, interaction, mutual_information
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
    """The positions in the table of the training rows that the site knows, in the order of their stored codes."""
    known: NDArray[np.bool_] | None
    """Which of the job's training rows those are, or None if they are all."""
    absence: int | None
    """The number of the feature that says so."""
    label: Codes | None
    bins: int
    corrected: bool

    @property
    def partial(self) -> bool:
        """Whether code 0 is reserved for the rows that the site does not know."""
        return self.known is not None

    @property
    def rows(self) -> int:
        return len(self.positions if self.known is None else self.known)

    def on_all_rows(self, codes: Codes) -> Codes:
        """Spread the codes of the rows that the site knows over all the job's training rows."""
        if self.known is None:
            return codes
        spread = np.zeros(self.rows, np.uint8)
        spread[self._places] = codes + 1
        return spread

    @cached_property
    def _places(self) -> Indices:
        assert self.known is not None
        return np.flatnonzero(self.known)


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
    by_class: bool
    classes: Sequence[int]
    """The rows in each class, if the codes are stored in the label's order."""


class Shard:
    def __init__(self, plan: BinningPlan, offer: OfferedColumns, file: OpenFile) -> None:
        self._plan, self._offer = plan, offer
        self._file = BinFile(file, len(plan.offered), plan.rows)
        self._variants: dict[int, int] = {}

    @classmethod
    def for_worker(cls, plan: BinningPlan) -> "Shard":
        """Create a worker's shard. It leaves no file behind, since the site may have the machine only briefly."""
        if plan.policy.edition != plan.edition:
            raise ColonnadeError("a worker cannot see the site's file, or it has changed; put it on shared storage")
        offer = OfferedColumns(open_data(plan.policy), plan.offered, plan.positions, plan.policy.rules)
        return cls(plan, offer, for_bins(plan.name))

    def relevance(self, numbers: list[int]) -> list[tuple[int, int, int]]:
        """Return each column's relevance, its number of bins, and whether it is text that is mostly numbers.

        Without the label, the relevance is 0.
        """
        plan, slots = self._plan, self._slots(numbers)

        def measure(part: slice) -> list[int]:
            if plan.label is None:
                return [0] * len(slots[part])
            return list(mutual_information(self._file.codes[slots[part]], plan.label[None], plan.corrected).tolist())

        values = on_every_core(measure, slices(len(slots), pairs.CELLS_PER_BATCH // plan.rows))
        return list(zip(chain(*values), *self._file.about(slots), strict=True))

    def pair(self, tasks: list[EncodeTask | MeasureTask]) -> list[Any]:
        wanted = set[int]().union(
            *(task.numbers if isinstance(task, EncodeTask) else task.left + task.right for task in tasks)
        )
        slot_of = dict(zip(wanted, self._slots(list(wanted)), strict=True))

        def slots(numbers: list[int]) -> Indices:
            return np.fromiter(map(slot_of.__getitem__, numbers), np.intp, len(numbers))

        def work(task: EncodeTask | MeasureTask) -> Any:
            codes, label, partial = self._file.codes, self._plan.label, self._plan.partial
            if isinstance(task, EncodeTask):
                columns = slots(task.numbers)
                return pairs.encode(task.key, task.side, codes, columns, task.places, task.bins, task.runs, partial)
            left, right = slots(task.left), slots(task.right)
            if task.by_class and not task.classes:
                assert label is not None
                return interaction(codes[left], codes[right], label[None], task.corrected)
            return information_among(codes, left, right, task.corrected, task.classes, partial)

        return on_every_core(work, tasks)

    def _slots(self, numbers: list[int]) -> list[int]:
        """Return each column's slot in the bin file, after binning the columns that are not there yet.

        Variants, the absence feature and the label get slots after the offered columns, which last for this job.
        """
        plan, file = self._plan, self._file
        for number in filter(lambda number: number >= len(plan.offered), numbers):
            self._variants.setdefault(number, len(plan.offered) + len(self._variants))
        file.reserve(len(plan.offered) + len(self._variants))
        slot_of = {number: self._variants.get(number, number) for number in numbers}
        lacking = []
        for number in (number for number in numbers if not file.has(slot_of[number])):
            if number == pairs.LABEL and plan.label is not None:
                file.put(slot_of[number], plan.label, False)
            elif numbering.parts_of(number)[0] == plan.absence and plan.known is not None:
                file.put(slot_of[number], plan.known.view(np.uint8) + 1, False)  # It is known on every row.
            else:
                lacking.append(number)
        for portion in self._offer.portions(lacking):

            def store(part: slice, portion: list[Any] = portion) -> None:
                for number, column in portion[part]:
                    codes = plan.on_all_rows(bins_of(column.take(plan.positions), plan.bins, plan.policy.rules))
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
