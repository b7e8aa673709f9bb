"""Finds the header among the first rows of a text file, below any title rows.

`key_names` are the case-folded names of the columns that the caller expects, such as the ID. They identify the header.
"""

import re
import statistics
from collections.abc import Sequence
from itertools import pairwise

from protocol.errors import ColonnadeError
from site_agent.reading.words import NO_NUMBER

_MAX_WIDE_TITLES = 4


class NoHeaderError(Exception):
    """The row where the header should be has none of the expected names, or looks like data."""


def first_table_row(
    rows: Sequence[list[str]], key_names: Sequence[str], names_given: bool, titles_skipped: bool
) -> int:
    """Return the position of the first row below the titles. It is the header, if the file has one."""
    if titles_skipped:
        return next(k for k, row in enumerate(rows) if any(row))
    position = _first_full(rows)
    return position if names_given else position + _wide_titles(rows[position:], key_names)


def row_replaced_by(header: list[str], rows: Sequence[list[str]], first: int, title: str, titles_skipped: bool) -> int:
    """Return the position of the last row above the data, given the user's `header`. It is -1 if there is none.

    The table's `first` row is taken to be the file's own header if two of its names agree with `header`.
    """
    width = max(map(len, rows[first:]))
    if len(header) > width or any(any(row[len(header) :]) for row in rows[first:]):
        raise ColonnadeError(f"{title} has {width} columns, and the header that was given names {len(header)}")
    same = sum(own.casefold() == name.casefold() for own, name in zip(rows[first], header, strict=False))
    if same >= min(2, len(header)):
        return first
    # The file has no header. To avoid dropping data, only a line with a single cell counts as a title.
    wide = (k for k, row in enumerate(rows) if sum(map(bool, row)) > 1 or titles_skipped)
    return next(wide, first) - 1


def header_without_row_names(rows: Sequence[list[str]], key_names: Sequence[str]) -> int | None:
    """Return the header's position if it has no cell for a first column of row names, as R's write.table saves it."""
    naming = [k for k, row in enumerate(rows) if any(name.casefold() in key_names for name in row if name)]
    if not naming or any(len(title) > len(rows[naming[0]]) for title in rows[: naming[0]]):
        return None
    names, below = rows[naming[0]], [row for row in rows[naming[0] + 1 :] if row]
    if any(rows[k] is below[0] for k in naming[1:]):  # The first match is only a title that mentions a column.
        return None
    longer = all(names) and all(len(row) == len(names) + 1 for row in below) and any(row[-1] for row in below)
    return naming[0] if longer and len({row[0] for row in below}) == len(below) else None


def _first_full(rows: Sequence[list[str]]) -> int:
    """Return the position of the first row that reaches the table's last column. A title usually stops short of it."""
    filled = [[place for place, cell in enumerate(row) if cell] for row in rows]
    full = [position for position, places in enumerate(filled) if 2 * len(places) > max(map(len, filled))]
    last_column = statistics.median_high(filled[position][-1] for position in full) if full else 0
    return next((position for position in full if filled[position][-1] >= last_column), 0)


def _wide_titles(rows: Sequence[list[str]], key_names: Sequence[str]) -> int:
    """Count the title rows that contain separators, and so are as wide as the table.

    Rows count as titles only if the row below them cannot be data. That row must hold only words, and a key name that
    does not recur in its column. Either that column, or two others, must have numbers below it.
    """
    for position, (row, below) in enumerate(pairwise(rows[: _MAX_WIDE_TITLES + 2])):
        names = [name.casefold() for name in row]
        if key_name := next((name for name in key_names if name in names), None):
            words = all(name[0].isalpha() and name not in NO_NUMBER for name in names if name)
            numbered = [name for name, cell in zip(names, below, strict=False) if name and cell[:1].isdigit()]
            header = words and (key_name in numbered or len(numbered) > 1) and not _recurs(rows[position:], key_name)
            return position if header else 0
    return 0


def _recurs(rows: Sequence[list[str]], key_name: str) -> bool:
    """Whether `key_name` appears again in the column where the first row has it."""
    place = [name.casefold() for name in rows[0]].index(key_name)
    return any(row[place].casefold() == key_name for row in rows[1:] if len(row) > place)


def check_header(rows: Sequence[list[str]], key_names: Sequence[str]) -> None:
    """Raise NoHeaderError unless the first row is a header.

    Column names leave the site, so a row of data that happens to contain a key name must never be taken for one.
    """
    names = [name.casefold() for name in rows[0]]
    digits = any(name[:1].isdigit() for name in names)
    if not key_names:
        numbers = [name for name in names if re.fullmatch(r"[-+]?[\d.,]+", name)]
        if 3 * len(numbers) > len(names) and numbers != sorted({*numbers}, key=lambda name: (len(name), name)):
            raise NoHeaderError
        return
    if not (key_name := next((name for name in key_names if name in names), None)):
        raise NoHeaderError
    if digits and _recurs(rows, key_name):
        raise NoHeaderError
