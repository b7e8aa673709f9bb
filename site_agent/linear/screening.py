"""The rule that no row dominates: a site checks its model columns, and changes them until none gives a row away.

The check covers the label and every column that the site has already modelled on these rows, since cross products
from two requests can be subtracted. Those earlier columns stay as they were.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from optimizer.linear import leverage
from optimizer.linear.leverage import DominantRow
from optimizer.winsorising import UNCHANGED, Ranks, bounds_of
from protocol import columns as forms
from protocol import messages_pb2 as pb
from protocol.arrays import Floats, Indices
from protocol.host.cores import on_every_core
from site_agent import scratch
from site_agent.governance.entries import Modelled
from site_agent.governance.policy import Rules
from site_agent.linear.encoding import Encoding, Term
from site_agent.reading.cells import Column, Text

LABEL = -1
"""Stands among the columns' numbers for a label of numbers."""

Reader = Callable[[Sequence[int]], Iterator[list[tuple[int, Column]]]]
"""Gives columns by number, a few at a time, with the training rows first."""


@dataclass(frozen=True)
class ScreenedLabel:
    """The standardised targets on the training rows, one in each row. A site without the label has none."""

    values: Floats
    ranks: Ranks
    adjustable: bool
    """Whether it is a number that may still be winsorised."""


class Screening:
    """Holds the standardised model columns in the matrix, one in each row. A dropped column's row is zero."""

    def __init__(
        self,
        encodings: Mapping[int, Encoding],
        earlier: Mapping[int, Modelled],
        label: ScreenedLabel,
        read: Reader,
        rows: int,
        rules: Rules,
        folder: Path | None,
        head: int,
    ) -> None:
        """`rows` counts the site's held-out rows too. The first `head` rows are kept at hand for `values_of`."""
        self.encodings, self.label_ranks = dict(encodings), label.ranks
        self._label, self._read, self._rules, self._head = label, read, rules, head
        self._training = label.values.shape[1]
        self._slots = [(number, term.key) for number, encoding in encodings.items() for term in encoding.terms]
        self._slot = {slot: position for position, slot in enumerate(self._slots)}
        self._owners = np.array([forms.base_of(number) for number, _ in self._slots] + [LABEL] * len(label.values))
        self._settled = {forms.base_of(number): each.ranks for number, each in earlier.items()}
        self._ranks = dict(self._settled)
        self._fixed = [number in earlier and key in earlier[number].terms for number, key in self._slots]
        self._heads: dict[tuple[int, bool], Floats] = {}
        self._matrix = scratch.matrix(folder, np.float64, len(self._owners), rows)
        self._matrix[len(self._slots) :, : self._training] = label.values
        self._fill(list(encodings))

    @property
    def _live(self) -> dict[int, tuple[int, Term]]:
        """The model columns that are left, by their row of the matrix, each with its column's number."""
        terms = ((number, term) for number, encoding in self.encodings.items() for term in encoding.terms)
        return {self._slot[number, term.key]: (number, term) for number, term in terms}

    def ranks_of(self, number: int) -> Ranks:
        return self._ranks.get(forms.base_of(number), UNCHANGED)

    def hide_dominant_rows(self, preferences: Mapping[int, int]) -> None:
        """Winsorise outliers where that is enough, and otherwise drop a column: of equals, the last in `preferences`.

        It stops early if the label must be winsorised, since the caller must then build the targets again.
        """
        if self._rules.min_count == 1 or not len(self._matrix):
            return
        places = np.array([preferences.get(number, 0) for number, _ in self._slots] + [0] * len(self._label.values))
        beyond_help: set[int] | None = None
        while self.label_ranks == self._label.ranks and (self._free().any() or self._label.adjustable):
            if not (found := leverage.dominant_rows(self._matrix[:, : self._training])):
                return
            beyond_help = self._dominant_already() if beyond_help is None else beyond_help
            if not self._remedy([each for each in found if each.row not in beyond_help], places):
                return

    def omit(self, slots: Iterable[int]) -> None:
        """Drop model columns that nearly equal another site's."""
        live = self._live
        for number, term in (live[slot] for slot in slots):
            whole = self.encodings[number]
            self._drop(number, [term.key])
            rest = self.encodings[number].terms
            if whole.categories and rest and sum(each.scaling.mean for each in whole.terms) > 1 - 1e-9:
                # The dropped level would still be one minus the sum of the others, so it joins the commonest.
                self._drop(number, [max(rest, key=lambda each: each.scaling.mean).key])

    def summary(self) -> pb.Screened:
        winsorised = [number for number in self.encodings if self.ranks_of(number) != UNCHANGED]
        reply = pb.Screened(winsorised=winsorised)
        for slot, (number, _) in self._live.items():
            for original in (False, True) if number in winsorised else (False,):
                reply.terms.add(number=slot, column=number, fixed=self._fixed[slot], original=original)
        return reply

    def values_of(self, terms: Sequence[pb.Screened.Term], rows: slice) -> list[Floats]:
        """These model columns on some training rows, in their own units."""
        live, wanted, found = self._live, [(term.number, term.original) for term in terms], {}
        if rows.stop <= self._head:
            return [self._heads[view][rows] for view in wanted]
        needed = set(wanted)
        for portion in self._read(list(dict.fromkeys(live[slot][0] for slot, _ in wanted))):
            for number, column in portion:
                views = self._views(number, self.encodings[number], column[rows])
                found.update({view: values for view, values in views if view in needed})
        return [found[view] for view in wanted]

    def compacted(self, width: int) -> Floats:
        """The first `width` model columns that are left. This moves them, so it ends the screening."""
        for place, slot in zip(range(width), self._live, strict=False):
            if place != slot:
                self._matrix[place] = self._matrix[slot]
        return self._matrix[:width]

    def _views(self, number: int, encoding: Encoding, column: Column) -> Iterator[tuple[tuple[int, bool], Floats]]:
        """Each model column by its slot, and if it is winsorised, again as it was.

        Winsorising changes up to four rows, which would hide a near-copy of the original.
        """
        versions = {False: encoding}
        if self.ranks_of(number) != UNCHANGED:
            versions[True] = replace(encoding, bounds=(None, None))
        for original, version in versions.items():
            for term, values in zip(version.terms, version.unscaled(column), strict=True):
                yield (self._slot[number, term.key], original), values

    def _free(self) -> NDArray[np.bool_]:
        free = np.zeros(len(self._matrix), bool)
        free[[slot for slot in self._live if not self._fixed[slot]]] = True
        return free

    def _dominant_already(self) -> set[int]:
        """The rows that no change to the new columns could hide."""
        kept = np.flatnonzero([*self._fixed, *[not self._label.adjustable] * len(self._label.values)])
        return (
            {each.row for each in leverage.dominant_rows(self._matrix[kept, : self._training])} if len(kept) else set()
        )

    def _remedy(self, found: Sequence[DominantRow], places: Indices) -> bool:
        """One change for each row, unless an earlier change may have hidden it too. False if there was none to make."""
        shifts = self._shifts(found)
        changed, winsorised = np.zeros(len(self._matrix), bool), set[int]()
        for dominant, options in zip(found, shifts, strict=True):
            if changed[dominant.shares >= dominant.shares.max() / 2].any():
                continue
            owners = [owner for owner in options if owner not in winsorised]
            outliers = [owners[k] for k in dominant.outliers(np.array([options[owner][1] for owner in owners]))]
            # A row may stand out in several ways at once. What stands out in one column alone is an outlier anyway.
            alone = self._owners[self._matrix[:, dominant.row] ** 2 > leverage.HIGHEST * self._training]
            outliers = outliers or [owner for owner in owners if owner in alone]
            for owner in outliers:
                low, high = self.label_ranks if owner == LABEL else self.ranks_of(owner)
                ranks = (low, self._rules.min_count) if options[owner][0] else (self._rules.min_count, high)
                if owner == LABEL:
                    self.label_ranks = ranks
                    return True
                self._ranks[owner] = ranks
                winsorised.add(owner)
                changed |= self._owners == owner
            if not outliers and (free := self._free()).any():
                changed[slot := dominant.column_to_drop(free, places)] = True
                number, key = self._slots[slot]
                self._drop(number, [key])
        self._fill([number for number in self.encodings if forms.base_of(number) in winsorised])
        return bool(changed.any())

    def _shifts(self, found: Sequence[DominantRow]) -> list[dict[int, tuple[bool, float]]]:
        """For each row, the columns in which it is among the most extreme: at which end, and what winsorising does."""
        shifts: list[dict[int, tuple[bool, float]]] = [{} for _ in found]
        rows = [each.row for each in found]

        def measure(owner: int, slots: list[int], values: Floats, encode: Callable[[Floats], Floats]) -> None:
            cells = values[rows]
            pulled = np.clip(cells, *bounds_of(values, (self._rules.min_count,) * 2))
            if len(extreme := np.flatnonzero((cells < pulled) | (cells > pulled))):
                moves = encode(cells[extreme]) - encode(pulled[extreme])
                for k, move in zip(extreme.tolist(), moves.T, strict=True):
                    _, so_far = shifts[k].get(owner, (False, 0.0))
                    shifts[k][owner] = bool(cells[k] > pulled[k]), so_far + float(found[k].weights[slots] @ move)

        if self._label.adjustable:
            measure(LABEL, [len(self._slots)], self._label.values[0], np.atleast_2d)
        numeric = [n for n, each in self.encodings.items() if each.terms and not each.categories]
        for portion in self._read([number for number in numeric if forms.base_of(number) not in self._settled]):
            for number, column in portion:
                assert not isinstance(column, Text)
                encoding = self.encodings[number]
                slots = [self._slot[number, term.key] for term in encoding.terms]
                measure(forms.base_of(number), slots, encoding.within_bounds(column[: self._training]), encoding.matrix)
        return shifts

    def _drop(self, number: int, keys: Sequence[str]) -> None:
        """A spline goes with its straight line."""
        whole = self.encodings[number]
        gone = [term.key for term in whole.terms if term.key in keys and not self._fixed[self._slot[number, term.key]]]
        self.encodings[number] = replace(whole, terms=tuple(term for term in whole.terms if term.key not in gone))
        self._matrix[[self._slot[number, key] for key in gone]] = 0
        if Encoding.LINE in gone and (spline := forms.spline_of(number)) in self.encodings:
            self._drop(spline, [term.key for term in self.encodings[spline].terms])

    def _fill(self, numbers: Sequence[int]) -> None:
        def fill(item: tuple[int, Column]) -> Encoding:
            number, column = item
            before = encoding = self.encodings[number]
            if (ranks := self.ranks_of(number)) != UNCHANGED and not isinstance(column, Text):
                encoding = before.winsorised(column[: self._training], ranks, self._rules)
                self._matrix[[self._slot[number, term.key] for term in before.terms]] = 0
            for term, values in zip(encoding.terms, encoding.unscaled(column), strict=True):
                term.scaling.apply(values, self._matrix[self._slot[number, term.key]])
            self._heads.update(self._views(number, encoding, column[np.arange(self._head)]))
            return encoding

        for portion in self._read(numbers):
            self.encodings.update(zip((number for number, _ in portion), on_every_core(fill, portion), strict=True))
