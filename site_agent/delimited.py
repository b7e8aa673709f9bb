"""Reads a CSV or TSV file, as people save them, into cells of text."""

import csv
import io
import warnings
from contextlib import suppress
from itertools import islice
from pathlib import Path

import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from bs4 import UnicodeDammit

from protocol.errors import ColonnadeError
from site_agent.cells import tidy

MAX_BYTES = 4 << 30
_HEADER_WITHIN = 50  # Rows.
_SAMPLE = 1 << 14  # Characters.


class NoHeaderError(Exception):
    """No row near the top names the column that marks the header."""


def read_delimited(path: Path, landmark: str) -> tuple[pa.Table, str]:
    """The cells and the separator. The header is the first full row that names the column `landmark`."""
    if path.stat().st_size > MAX_BYTES:
        raise ColonnadeError(f"{path.name} is above the limit of {MAX_BYTES >> 30} GiB for text; use Parquet")
    decoded = UnicodeDammit(path.read_bytes() or b"\n", user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise ColonnadeError(f"{path.name} holds NUL bytes, so it is damaged or not text; save it as CSV in UTF-8")
    dialect = clevercsv.Detector().detect(text[:_SAMPLE], delimiters=list(",;\t|"))
    separator = (dialect and dialect.delimiter) or ","
    try:
        names, body = _split_header(text, separator, landmark)
        cells = _cells(body, separator, len(names))
    except (csv.Error, ValueError):
        raise ColonnadeError(
            f"{path.name} has a row with more cells than the header, or an unclosed quote; "
            "put quotes around each cell that holds the separator"
        ) from None
    return _without_blanks(cells.rename_columns(names)), separator


def _split_header(text: str, separator: str, landmark: str) -> tuple[list[str], bytes]:
    """The column names, padded with blanks to the width of the first rows, and everything below them."""
    lines = io.StringIO(text[: 1 << 24], newline="")
    reader = csv.reader(iter(lines.readline, ""), delimiter=separator, skipinitialspace=True)
    rows = [([tidy(cell) for cell in row], lines.tell()) for row in islice(reader, _HEADER_WITHIN)]
    filled = [sum(map(bool, row)) for row, _ in rows]
    for position, (row, end) in enumerate(rows):
        if 2 * filled[position] > max(filled) and tidy(landmark).casefold() in map(str.casefold, row):
            width = max(len(row) for row, _ in rows[position:])
            return row + [""] * (width - len(row)), text[end:].encode() + b"\n"
    raise NoHeaderError


def _cells(body: bytes, separator: str, width: int) -> pa.Table:
    names = [str(position) for position in range(width)]
    if f'{separator} "'.encode() not in body:
        with suppress(pa.ArrowInvalid):
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(body),
                pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 20, width << 12)),
                pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in body),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
            # Arrow lets an unclosed quote swallow the rest of the file, last line break and all.
            if not (len(cells) and cells[width - 1][-1].as_py().endswith("\n")):
                return cells
    # pandas is slower, but takes short rows and a space before a quote, and notices an unclosed one.
    import pandas as pd

    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        frame = pd.read_csv(
            io.BytesIO(body), sep=separator, names=names, dtype=str, na_filter=False, skipinitialspace=True
        )
    return pa.table({name: pa.array(frame[name].fillna(""), pa.string()) for name in names})


def _without_blanks(cells: pa.Table) -> pa.Table:
    """Drop empty rows, empty columns without a name, and the unnamed index column that pandas saves."""
    blank = pa.repeat(True, len(cells))
    for column in cells.columns:
        blank = pc.and_(blank, _blank(column))
        if not pc.any(blank).as_py():
            break
    else:
        cells = cells.filter(pc.invert(blank))
    for position, name in enumerate(cells.column_names):
        if position and not name and not pc.all(_blank(cells[position]), min_count=0).as_py():
            raise ColonnadeError(
                f"column {position + 1} has values but no name; name it in the header, "
                "or put quotes around each cell that holds the separator"
            )
    return cells.select([position for position, name in enumerate(cells.column_names) if name])


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim_whitespace(column), "")
