"""The one table reader, and the interface through which an agent gets at its columns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from protocol.cores import on_every_core, slices
from protocol.errors import ColonnadeError
from site_agent.cells import Column, parse, readable
from site_agent.delimited import NoHeaderError, read_delimited, read_text, row_number
from site_agent.numerals import decimal_marks
from site_agent.policy import Spelling
from site_agent.words import MISSING, among, as_text, tidy
from site_agent.workbooks import WORKBOOK_SUFFIXES, read_workbook

MAX_COLUMNS = 100_000
MAX_ID_BYTES = 1_000
PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
_CELLS_PER_THREAD = 1 << 19
_OTHER_FORMATS = (".xls", ".numbers", ".zip", ".gz", ".bz2", ".zst", ".arrow", ".feather", ".json")


@dataclass(frozen=True)
class Table:
    """Column names are trimmed. Parquet columns are loaded when asked for, and not kept."""

    names: list[str]
    unreadable: list[str]
    rows: int
    spelling: Spelling
    load: Callable[[Sequence[str]], list[pa.ChunkedArray]]
    """Columns as they are stored."""
    row_number: Callable[[int], int] = lambda row: row + 1
    """What a spreadsheet calls a row. It reads the file again, so it is for errors alone."""

    def find(self, name: str) -> str | None:
        """The column of that name, in any letter case."""
        if name in self.names:
            return name
        matches = [other for other in self.names if other.casefold() == tidy(name).casefold()]
        if len(matches) > 1:
            raise ColonnadeError(f"several columns are named {name!r} but for letter case; rename the others")
        return matches[0] if matches else None

    def read(self, names: Sequence[str]) -> list[Column]:
        cells = self.load(names)
        parts = on_every_core(
            lambda part: [parse(*column, self.spelling) for column in zip(names[part], cells[part], strict=True)],
            slices(len(names), _CELLS_PER_THREAD // self.rows),
        )
        return [column for part in parts for column in part]

    def text(self, name: str) -> pa.Array:
        return as_text(self.load([name])[0])

    def keys(self, name: str) -> pa.Array:
        """IDs or groups as trimmed text, with 17.0 as 17 since exports differ. A gap is the empty string."""
        [cells] = self.load([name])
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_finite(cells), cells, None)
            if pc.all(pc.and_(pc.equal(pc.floor(cells), cells), pc.less(pc.abs(cells), 2.0**63))).as_py():
                cells = cells.cast(pa.int64())
        ids = as_text(cells)
        ids = pc.if_else(among(ids, MISSING), "", ids)
        if pc.any(pc.match_substring(ids, ".")).as_py():
            ids = pc.replace_substring_regex(ids, r"^(-?\d+)\.0+$", r"\1")
        if (pc.max(pc.binary_length(ids)).as_py() or 0) > MAX_ID_BYTES:
            raise ColonnadeError(f"column {name!r} has IDs above {MAX_ID_BYTES} bytes; name another ID column")
        return ids

    def ids(self, name: str) -> pa.Array:
        ids = self.keys(name)
        present = ids.filter(pc.not_equal(ids, ""))
        if repeats := len(present) - len(present.unique()):
            raise ColonnadeError(
                f"the ID column {name!r} has repeated IDs (in {repeats} of {len(ids)} rows); "
                "keep one row for each ID, or name another ID column"
            )
        return ids


def open_table(path: Path, landmark: str, remedy: str, spelling: Spelling, title: str = "") -> Table:
    """Open a file that must have the column `landmark`. `remedy` is what to do if it has not.

    Errors call the file by its `title`, which by default is its name.
    """
    title = title or path.name
    with _reading(title):
        try:
            table = _open(path, title, landmark, spelling)
        except NoHeaderError:
            table = None
    if table is not None and landmark in table.unreadable:
        raise ColonnadeError(f"column {landmark!r} holds lists, structs or bytes; store it as text or numbers")
    # The names that were found are never listed: in a file without a header they would be a row's values.
    if table is None or table.find(landmark) is None:
        raise ColonnadeError(f"{title} has no header with a column {landmark!r}; {remedy}")
    places: dict[str, int] = {}
    for place, name in enumerate(table.names, 1):
        if places.setdefault(name, place) != place:
            raise ColonnadeError(f"columns {places[name]} and {place} of {title} have the same name; rename one")
    if len(table.names) > MAX_COLUMNS:
        raise ColonnadeError(f"{title} is above the limit of {MAX_COLUMNS:,} columns; remove some")
    if not table.rows:
        raise ColonnadeError(f"{title} has no rows below its header; export it again")
    return table


def _open(path: Path, title: str, landmark: str, spelling: Spelling) -> Table:
    if path.is_dir() or path.suffix.lower() in _OTHER_FORMATS:
        raise ColonnadeError(f"{title} is not a CSV, TSV, Parquet, xlsx or ods file; save it as one")
    select: Callable[[list[str]], Any]
    read = read_workbook if path.suffix.lower() in WORKBOOK_SUFFIXES else read_text
    if parquet := path.suffix.lower() in PARQUET_SUFFIXES:
        file = pq.ParquetFile(pa.OSFile(str(path)), pre_buffer=False)
        schema, rows, select = file.schema_arrow, file.metadata.num_rows, file.read
        spelling = replace(spelling, decimal=spelling.decimal or ".")
    else:
        text, separator = read(path, title)
        cells = read_delimited(text, separator, title, landmark)
        schema, rows, select = cells.schema, len(cells), cells.select
        spelling = replace(spelling, decimal=spelling.decimal or _decimal_mark(cells, separator))
    fields = [field for field in schema if not field.name.startswith("__index_level_")]
    stored = {tidy(field.name): field.name for field in fields}

    def load(names: Sequence[str]) -> list[pa.ChunkedArray]:
        with _reading(title):
            part = select([stored[name] for name in names])
        return [part[stored[name]] for name in names]

    names = [tidy(field.name) for field in fields if readable(field.type)]
    table = Table(names, [field.name for field in fields if not readable(field.type)], rows, spelling, load)
    return table if parquet else replace(table, row_number=lambda row: row_number(*read(path, title), row, rows))


def _decimal_mark(cells: pa.Table, separator: str) -> str | None:
    """None where the first rows leave it open. A file separated by commas seldom has decimal commas."""
    marks = decimal_marks(column[:50].to_pylist() for column in cells.columns[:200])
    if separator == ",":
        marks.add(".")
    return marks.pop() if len(marks) == 1 else None


@contextmanager
def _reading(title: str) -> Iterator[None]:
    """Replace the libraries' errors, whose texts may quote cells."""
    try:
        yield
    except FileNotFoundError:
        raise ColonnadeError(f"{title} does not exist; check its path") from None
    except PermissionError:
        raise ColonnadeError(f"{title} may not be read; check its permissions") from None
    except (OSError, pa.ArrowException):
        raise ColonnadeError(f"{title} is damaged, or not what its name says; export it again") from None
