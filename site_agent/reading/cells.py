"""Decides what a column's cells mean: numbers, dates (as days since 1970), durations (as days) or text."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from optimizer.arrays import Floats
from protocol.errors import ColonnadeError
from site_agent.reading.dates import DATE, dates, day_order, formatted
from site_agent.reading.durations import CLOCK, DURATION, are_durations, durations
from site_agent.reading.numerals import ANY_NUMBER, NUMBER, check_lists, numbers, without_units
from site_agent.reading.options import ParseOptions
from site_agent.reading.words import MAX_CELL, all_match, as_text, nullify_missing, tidy

_SAMPLE_CELLS = 64  # The first cells of a column, which rule out most types before the rest are read.
_PER_DAY = {"s": 86_400, "ms": 86_400e3, "us": 86_400e6, "ns": 86_400e9}


@dataclass(frozen=True)
class Text:
    """A dictionary-encoded column of text."""

    codes: NDArray[np.int32]
    """Each row's position in `names`. A missing value is the empty name."""
    names: pa.Array
    mostly_numbers: bool = False
    most_levels: int | None = None
    """Set for a quantised column, which keeps its commonest categories and merges the rest into one level."""

    def __getitem__(self, rows: NDArray[np.intp] | slice) -> "Text":
        return Text(self.codes[rows], self.names, most_levels=self.most_levels)

    take = __getitem__


Column = Floats | Text
"""A parsed column. A missing or infinite number is NaN."""


def is_missing(column: Column) -> NDArray[np.bool_]:
    return column.codes == pc.index(column.names, "").as_py() if isinstance(column, Text) else np.isnan(column)


def readable(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    opaque = (
        pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or re.search("binary|interval", str(kind))
    )
    return not opaque or kind in (pa.uuid(), pa.month_day_nano_interval())


def parse(name: str, cells: pa.ChunkedArray, parsing: ParseOptions) -> Column:
    column = _parse(name, cells, parsing)
    if isinstance(column, Text) or not parsing.missing or cells.type == pa.bool_():
        return column
    amounts, days = _missing_codes(tuple(parsing.missing), parsing.decimal, parsing.day_first, parsing.date_format)
    with np.errstate(over="ignore"):  # A missing-value code may be too large for a 32-bit float.
        as_amount = np.isin(column, np.array(amounts).astype(column.dtype))
    as_date = np.isin(column, days) | np.isin(np.floor(column), days)  # A date stands for any time on that day.
    if not (as_amount.any() or as_date.any()):
        return column
    return np.where(as_date if holds_dates(cells, parsing) else as_amount, column.dtype.type(np.nan), column)


@lru_cache
def _missing_codes(
    codes: tuple[str, ...], decimal: str | None, day_first: bool | None, date_format: str | None
) -> tuple[list[float], list[float]]:
    """Return the numbers and the dates among the missing-value `codes`.

    They are compared by value, since a file may write the same value in several ways.
    """
    amounts, days = list[float](), list[float]()
    parsing = ParseOptions(decimal=decimal or ".", day_first=day_first)
    for code in codes:
        word = pa.array([tidy(code)])
        with suppress(ColonnadeError):
            amounts += [value.as_py() for value in numbers("", word, parsing) or ()]
            found = (date_format and formatted("", word, date_format)) or dates("", word, parsing)
            days += [value.as_py() for value in found or ()]
    return amounts, days


def _parse(name: str, cells: pa.ChunkedArray, parsing: ParseOptions) -> Column:
    if name not in parsing.text and (values := in_date_format(name, cells, parsing)) is not None:
        return values.to_numpy(zero_copy_only=False)
    if name not in parsing.text and (values := _typed(cells, parsing)) is not None:
        return finite(values.to_numpy(zero_copy_only=False))
    text = _text(cells)
    if (pc.max(pc.utf8_length(text.names)).as_py() or 0) > MAX_CELL:
        raise ColonnadeError(
            f"column {name!r} has a cell above the limit of {MAX_CELL:,} characters; remove the column"
        )
    if name in parsing.text:
        return text
    # Each distinct cell is interpreted once.
    words = nullify_missing(text.names, parsing)
    if words.null_count == len(words) and len(words) > 1:
        return text
    check_lists(name, words, parsing)
    for meaning in (numbers, _truth_values, dates, durations):
        if (values := meaning(name, words, parsing)) is not None:
            return finite(values.to_numpy(zero_copy_only=False))[text.codes]
    return replace(text, mostly_numbers=_holds_many_numbers(name, words, np.bincount(text.codes, minlength=len(words))))


def format_of(cells: pa.ChunkedArray, parsing: ParseOptions) -> tuple[bool, str | None, bool | None]:
    """For a column that is not text, return whether it holds dates, its decimal mark, and whether days come first.

    The last two are None unless the column's own cells prove them.
    """
    if "string" not in str(cells.type):
        return holds_dates(cells, parsing), None, None
    words = nullify_missing(as_text(cells[:: len(cells) // 10_000 + 1]).unique(), parsing)
    if holds_dates(cells, parsing):
        return True, None, day_order(words)
    marks = [mark for mark in ".," if all_match(without_units(words), NUMBER[mark])]
    return False, marks[0] if len(marks) == 1 else None, None


def holds_dates(cells: pa.ChunkedArray, parsing: ParseOptions) -> bool:
    """Whether a column holds dates, durations or times of day."""
    if pa.types.is_temporal(cells.type) or in_date_format("", cells, parsing) is not None:
        return True
    if "string" not in str(cells.type):
        return False
    parts = (nullify_missing(as_text(part).unique(), parsing) for part in (cells[:_SAMPLE_CELLS], cells))
    return all(all_match(words, DATE) for words in parts) or holds_durations(cells, parsing)


def holds_durations(cells: pa.ChunkedArray, parsing: ParseOptions) -> bool:
    """Whether a column holds durations or times of day."""
    if "string" not in str(cells.type):
        return bool(pa.types.is_duration(cells.type) or pa.types.is_time(cells.type))
    sample = nullify_missing(as_text(cells[:_SAMPLE_CELLS]), parsing)
    return all_match(sample, DURATION) and are_durations(nullify_missing(as_text(cells).unique(), parsing))


def in_date_format(name: str, cells: pa.ChunkedArray, parsing: ParseOptions) -> pa.Array | None:
    """Return a column as days if it fits `date_format`, and otherwise None.

    This is tried before the other types, since a date such as 20240301 is also a number.
    """
    if not parsing.date_format or pa.types.is_temporal(cells.type):
        return None
    sample = nullify_missing(as_text(cells.drop_null()[:_SAMPLE_CELLS]).unique(), parsing)
    if sample.null_count < len(sample) and formatted(name, sample, parsing.date_format) is None:
        return None
    text = _text(cells)
    days = formatted(name, nullify_missing(text.names, parsing), parsing.date_format)
    return None if days is None else days.take(text.codes)


def _text(cells: pa.ChunkedArray) -> Text:
    """Dictionary-encode a column as trimmed text. Only its distinct cells are normalised, which is faster."""
    if not _holds_text(cells.type):
        cells = pa.chunked_array([as_text(cells)])
    encoded = cells.dictionary_encode().combine_chunks()
    if (
        pa.types.is_dictionary(cells.type)
        and not np.bincount(encoded.indices.drop_null(), minlength=len(encoded.dictionary)).all()
    ):
        # Drop unused categories, which must not decide the column's type.
        encoded = encoded.dictionary_decode().dictionary_encode()
    missing = [pa.nulls(1, encoded.dictionary.type)] if encoded.null_count else []
    tidied = as_text(pa.chunked_array([encoded.dictionary, *missing])).dictionary_encode()
    codes = encoded.indices.cast(pa.int32()).fill_null(len(encoded.dictionary)).to_numpy()
    return Text(codes if len(tidied.dictionary) == len(tidied) else tidied.indices.to_numpy()[codes], tidied.dictionary)


def _holds_text(kind: pa.DataType) -> bool:
    return (kind.value_type if pa.types.is_dictionary(kind) else kind) in (pa.string(), pa.large_string())


def _typed(cells: pa.ChunkedArray, parsing: ParseOptions) -> pa.ChunkedArray | None:
    """Return the values of a column that is typed as numbers or dates, or holds plain numerals. Otherwise None."""
    kind = cells.type
    if kind == pa.float32():
        return cells
    if pa.types.is_date(kind):
        return cells.cast(pa.date32()).cast(pa.int32()).cast(pa.float64())
    if pa.types.is_temporal(kind):
        ticks = cells.cast(f"int{kind.bit_width}")
        return pc.divide(ticks.cast(pa.float64(), safe=False), _PER_DAY[kind.unit])
    if (
        pa.types.is_dictionary(kind)
        and _holds_text(kind)
        and _cast(nullify_missing(as_text(cells[:_SAMPLE_CELLS]), parsing)) is None
    ):
        return None
    if "string" in str(kind):
        cells = cells if kind == pa.string() else cells.cast(pa.large_string())
        ambiguous = parsing.decimal != "." and pc.any(pc.match_substring(cells, ".")).as_py()
        return None if ambiguous else _plain_numbers(cells, parsing)
    return _cast(cells)


def _plain_numbers(cells: pa.ChunkedArray, parsing: ParseOptions) -> pa.ChunkedArray | None:
    """Parse the common cases without a regular expression: numbers alone, or with words for missing values."""
    values = None if parsing.missing else _cast(cells)
    if values is None and _cast(nullify_missing(as_text(cells[:_SAMPLE_CELLS]), parsing)) is not None:
        values = _cast(nullify_missing(as_text(cells), parsing))
        # A column without any number may be text whose categories happen to be such words.
        return values if values is not None and values.null_count < len(values) else None
    return values


def _cast(cells: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        # A failing cast is slow on a whole column, so try a sample first.
        cells[:_SAMPLE_CELLS].cast(pa.float64(), safe=False)
        return cells.cast(pa.float64(), safe=False)
    except pa.ArrowException:
        return None


def finite(values: Floats) -> Floats:
    infinite = np.isinf(values)
    return np.where(infinite, values.dtype.type(np.nan), values) if infinite.any() else values


def _truth_values(name: str, words: pa.Array, parsing: ParseOptions) -> pa.Array | None:
    if not all_match(words, "(?i)^(true|false)$"):
        return None
    return pc.equal(pc.utf8_lower(words), "true").cast(pa.float64())


def _holds_many_numbers(name: str, words: pa.Array, counts: NDArray[np.intp]) -> bool:
    """Whether at least half of a text column's cells are numbers, dates or times.

    Above 95%, the column is refused. The other cells are then probably typos, and as text the column would lose most of
    its predictive value.
    """
    present, bare = counts[words.is_valid().to_numpy(zero_copy_only=False)].sum(), without_units(words)
    most = 0
    for kind, pattern in (("numbers", ANY_NUMBER), ("dates", DATE), ("times", CLOCK)):
        fits = pc.match_substring_regex(bare, pattern).fill_null(False)
        most = max(most, counts[fits.to_numpy(zero_copy_only=False)].sum())
        if most > 0.95 * present:
            raise ColonnadeError(
                f"column {name!r} is over 95% {kind}, but some cells are words or are written another way; "
                "mend them, list them under missing = [...] in the policy, or list the column under text = [...]"
            )
    return bool(2 * most >= present)
