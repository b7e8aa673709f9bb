"""The columns that a site offers, by the numbers that requests give them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from protocol import columns
from protocol.arrays import Indices
from protocol.errors import ColonnadeError
from protocol.host.cores import Outcome, on_every_core, slices
from site_agent.governance.policy import Rules
from site_agent.reading.cells import Column
from site_agent.reading.table import Table
from site_agent.rows import variants

_CELLS_PER_READ = 1 << 23

Portion = list[tuple[int, Column]]


@dataclass(frozen=True)
class OfferedColumns:
    table: Table
    names: Sequence[str]
    training: Indices
    """Positions in the table. These rows decide how a column is quantised."""
    rules: Rules
    partial: bool = False
    """Whether the site lacks some of the job's training rows."""

    @property
    def absence(self) -> int | None:
        """The number of the feature that marks those rows. It reads as 0, as it is on all the site's own rows."""
        return len(self.names) if self.partial else None

    def name(self, number: int) -> str | None:
        """The name of the column with this number, or None if the site does not offer it."""
        position, bits = columns.parts_of(number)[0], columns.bits_of(number)
        if position == self.absence:
            return columns.ABSENCE
        return self.names[position] if position < len(self.names) and bits <= columns.MAX_BITS else None

    def check(self, numbers: Sequence[int]) -> None:
        if len(set(numbers)) < len(numbers) or None in map(self.name, numbers):
            raise ColonnadeError("a request names a column twice, or one that the policy does not offer (columns)")

    def portions(self, numbers: Sequence[int]) -> Iterator[Portion]:
        """Columns over the whole table, a few at a time, so that memory does not grow with their number."""
        self.check(numbers)
        for part in slices(len(numbers), _CELLS_PER_READ // self.table.rows):
            names = {number: self.name(number) or "" for number in numbers[part]}
            distinct = [
                name for name in dict.fromkeys(names.values()) if not (self.partial and name == columns.ABSENCE)
            ]
            whole = dict(zip(distinct, self.table.read(distinct), strict=True))
            if len(whole) < len({*names.values()}):
                whole[columns.ABSENCE] = np.zeros(self.table.rows, np.float32)
            yield [(number, self._in_form(whole[name], number)) for number, name in names.items()]

    def each(self, work: Callable[[Column], Outcome], numbers: Sequence[int]) -> list[Outcome]:
        """Map `work` over the columns' training rows."""
        portions = ([column for _, column in portion] for portion in self.portions(numbers))
        return [*chain.from_iterable(on_every_core(lambda each: work(each.take(self.training)), p) for p in portions)]

    def _in_form(self, column: Column, number: int) -> Column:
        bits = columns.bits_of(number)
        return variants.quantised(column, self.training, bits, self.rules.min_count) if bits else column
