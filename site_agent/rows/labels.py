"""A site's copy of the label, in a form that does not depend on how its file spells it."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from optimizer.information.binning import MAX_BINS, bin_numbers
from protocol.aggregates import ids
from protocol.arrays import Codes, Floats
from protocol.crypto.keys import Key, join
from protocol.errors import ColonnadeError
from site_agent.reading.cells import Column, Text, parse
from site_agent.reading.options import ParseOptions
from site_agent.reading.words import MISSING, among, missing_words, named

_MOST_NUMBERED_CLASSES = 10


def labelled(name: str, cells: pa.Array, parsing: ParseOptions) -> NDArray[np.bool_]:
    column = _parsed(name, cells, parsing)
    if isinstance(column, Text):
        return np.logical_not(among(cells, [*MISSING, *missing_words(parsing)]))
    return ~np.isnan(column)


def _parsed(name: str, cells: pa.Array, parsing: ParseOptions) -> Column:
    """`name` is as the job gives it, so its letter case may not be the column's."""
    return parse(name, pa.chunked_array([cells]), replace(parsing, text=named(parsing.text, [name])))


@dataclass(frozen=True)
class Labels:
    values: Floats
    """Each row's number or, for a text label, its position in `names`."""
    names: tuple[str, ...] = ()
    """Sorted without regard to letter case, each in its commonest spelling."""

    @classmethod
    def parse(cls, name: str, cells: pa.Array, parsing: ParseOptions) -> "Labels":
        column = _parsed(name, cells, parsing)
        if not isinstance(column, Text) and np.isnan(column).any():
            # Among the words of the whole table, one such as "none" was a class, and its rows were kept.
            column = parse(name, pa.chunked_array([cells]), replace(parsing, text=[name]))
        if not isinstance(column, Text):
            return cls(column.astype(np.float64) + 0.0)  # The sum turns −0 into 0.
        spellings: list[str] = column.names.to_pylist()
        commonest_last = np.argsort(np.bincount(column.codes), kind="stable")
        names = {spellings[code].casefold(): spellings[code] for code in commonest_last}
        position = {folded: float(index) for index, folded in enumerate(sorted(names))}
        values = np.array([position[word.casefold()] for word in spellings])[column.codes]
        return cls(values, tuple(names[folded] for folded in position))

    @property
    def comparable(self) -> Floats:
        """A number for each row that does not depend on which other classes the site's rows have."""
        if not self.names:
            return self.values
        return ids.uniform("class", pa.array([name.casefold() for name in self.names]))[self.values.astype(np.intp)]

    @property
    def column(self) -> Column:
        if not self.names:
            return self.values
        return Text(self.values.astype(np.int32), pa.array(self.names))

    def digest(self, key: Key) -> bytes:
        return key.digest(join(self.values.tobytes(), *map(str.casefold, self.names)))

    def class_name(self, value: float) -> str:
        return self.names[int(value)] if self.names else repr(float(value)).removesuffix(".0")

    def are_classes(self, name: str, training: NDArray[np.intp], wanted: bool | None) -> bool:
        """Decide between classes and numbers, and refuse a label from which nothing can be learned."""
        distinct = np.unique(self.values[training])
        few_whole = len(distinct) <= _MOST_NUMBERED_CLASSES and bool((distinct % 1 == 0).all())
        classes = bool(self.names) or few_whole if wanted is None else wanted
        if len(distinct) < 2:
            raise ColonnadeError(f"the label {name!r} has one value in the training rows; choose another --label")
        if self.names and not classes:
            raise ColonnadeError(f"the label {name!r} is text, so it has classes; leave out --task regression")
        if classes and len(distinct) > MAX_BINS:
            raise ColonnadeError(
                f"the label {name!r} has {len(distinct)} classes, and the limit is {MAX_BINS}; "
                "merge classes, or make it a column of numbers"
            )
        return classes

    def codes(self, training: NDArray[np.intp], classes: bool, bins: int) -> Codes:
        return bin_numbers(self.values[training], MAX_BINS if classes else bins)
