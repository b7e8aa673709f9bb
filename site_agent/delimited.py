"""Reads a CSV or TSV file, as people save them, into cells of text."""

import csv
import io
import statistics
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from pathlib import Path

import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4 import UnicodeDammit

from protocol.errors import ColonnadeError
from site_agent.words import tidy

MAX_BYTES = 4 << 30
_HEADER_WITHIN = 50  # Rows.
_SAMPLE = 1 << 14  # Characters.


class NoHeaderError(Exception):
    """The row where the header should be does not name the landmark, or looks like data."""


def decode(data: bytes) -> str:
    return UnicodeDammit(data or b"\n", user_encodings=["utf-8", "windows-1252"]).unicode_markup or "\n"


def read_text(path: Path, title: str) -> tuple[str, str]:
    """The text and its separator."""
    if path.stat().st_size > MAX_BYTES:
        raise ColonnadeError(f"{title} is above the limit of {MAX_BYTES >> 30} GiB for text; use Parquet")
    text = decode(path.read_bytes())
    if "\0" in text:
        raise ColonnadeError(f"{title} holds NUL bytes, so it is damaged or not text; save it as CSV in UTF-8")
    dialect = clevercsv.Detector().detect(text[:_SAMPLE], delimiters=list(",;\t|"))
    return text, (dialect and dialect.delimiter) or ","


def read_delimited(text: str, separator: str, title: str, landmark: str) -> pa.Table:
    """The header must name the column `landmark`."""
    names: list[str] = []
    try:
        names, body = _split_header(text, separator, landmark)
        cells = _cells(body, separator, len(names))
        _check_quotes(cells, body, separator)
    except (csv.Error, ValueError):
        raise ColonnadeError(
            f"{title} has a row with more cells than the header, a stray or unclosed quote, or a cell above "
            f"{csv.field_size_limit():,} characters (row {_first_fault(text, separator, len(names))}); "
            "put quotes around each cell that holds the separator"
        ) from None
    return _without_blanks(cells.rename_columns(names), partial(row_number, text, separator))


def row_number(text: str, separator: str, row: int, rows: int) -> int:
    """What a spreadsheet calls one of the table's `rows`."""
    filled = [number for number, cells in enumerate(_records(text, separator), 1) if any(map(str.strip, cells))]
    return filled[max(row - rows, -len(filled))]


def _records(text: str, separator: str, strict: bool = False) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict)


def _first_fault(text: str, separator: str, width: int) -> int:
    sound = 0
    with suppress(csv.Error):
        for _ in takewhile(lambda cells: not width or len(cells) <= width, _records(text, separator, strict=True)):
            sound += 1
    return sound + 1


def _split_header(text: str, separator: str, landmark: str) -> tuple[list[str], bytes]:
    """The column names, padded with blanks to the width of the first rows, and everything below them."""
    lines = io.StringIO(text[: 1 << 24], newline="")
    reader = csv.reader(iter(lines.readline, ""), delimiter=separator, skipinitialspace=True)
    rows, ends = zip(*(([*map(tidy, row)], lines.tell()) for row in islice(reader, _HEADER_WITHIN)), strict=True)
    position = _header_position(rows, tidy(landmark).casefold())
    header, width = rows[position], max(map(len, rows[position:]))
    return header + [""] * (width - len(header)), text[ends[position] :].encode() + b"\n"


def _header_position(rows: Sequence[list[str]], landmark: str) -> int:
    """Column names leave the site, so a row of data that happens to hold the landmark must never pass."""
    filled = [[place for place, cell in enumerate(row) if cell] for row in rows]
    full = [position for position, places in enumerate(filled) if 2 * len(places) > max(map(len, filled))]
    # A title stops short of the table's last column. The first row that does not is the header, or there is none.
    reach = statistics.median_high(filled[position][-1] for position in full) if full else 0
    position = next((position for position in full if filled[position][-1] >= reach), 0)
    names = [name.casefold() for name in rows[position]]
    if landmark not in names:
        raise NoHeaderError
    place = names.index(landmark)
    recurs = any(row[place].casefold() == landmark for row in rows[position + 1 :] if len(row) > place)
    if recurs and any(name[:1].isdigit() for name in names):
        raise NoHeaderError
    return position


def _cells(body: bytes, separator: str, width: int) -> pa.Table:
    names = [str(position) for position in range(width)]
    if f'{separator} "'.encode() not in body:
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(
                pa.BufferReader(body),
                pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 20, width << 12)),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in body),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
    # pandas is slower, but takes short rows and a space before a quote.
    import pandas as pd

    frame = pd.read_csv(io.BytesIO(body), sep=separator, names=names, dtype=str, na_filter=False, skipinitialspace=True)
    return pa.table({name: pa.array(frame[name].fillna(""), pa.string()) for name in names})


def _check_quotes(cells: pa.Table, body: bytes, separator: str) -> None:
    """Both readers let a stray quote swallow rows, so a file whose cells span lines is read again strictly."""
    if b'"' in body and any(pc.any(pc.match_substring_regex(column, "[\r\n]")).as_py() for column in cells.columns):
        deque(_records(body.decode(), separator, strict=True), maxlen=0)


def _without_blanks(cells: pa.Table, number: Callable[[int, int], int]) -> pa.Table:
    """Drop empty rows, empty columns without a name, and the unnamed index column that pandas saves."""
    blank = pa.repeat(True, len(cells))
    for column in cells.columns:
        blank = pc.and_(blank, _blank(column))
        if not pc.any(blank).as_py():
            break
    else:
        cells = cells.filter(pc.invert(blank))
    for position, name in enumerate(cells.column_names):
        if position and not name and (row := pc.index(_blank(cells[position]), False).as_py()) >= 0:
            raise ColonnadeError(
                f"column {position + 1} has values but no name (row {number(row, len(cells))}); name it in the header, "
                "or put quotes around each cell that holds the separator"
            )
    return cells.select([position for position, name in enumerate(cells.column_names) if name])


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim_whitespace(column), "")
