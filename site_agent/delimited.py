"""Reads a CSV or TSV file, as people save them, into cells of text."""

import csv
import io
import re
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile

import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from protocol.errors import ColonnadeError
from site_agent.words import MAX_CELL, tidy

MAX_COLUMNS = 100_000
_HEADER_WITHIN = 50  # Rows.
_SAMPLE, _HEAD = 1 << 14, 1 << 24  # Bytes.
_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?")


class NoHeaderError(Exception):
    """The row where the header should be does not name the landmark, or looks like data."""


@dataclass(frozen=True)
class Delimited:
    data: bytes
    """UTF-8 that ends in a line break."""
    separator: str

    @classmethod
    def of(cls, data: bytes) -> "Delimited":
        dialect = clevercsv.Detector().detect(data[:_SAMPLE].decode(errors="ignore"), delimiters=list(",;\t|"))
        return cls(data, (dialect and dialect.delimiter) or ",")

    def cells(self, title: str, landmarks: Sequence[str], header: Sequence[str]) -> pa.Table:
        """The file's header must name one of `landmarks`, if there are any. `header` stands in for it."""
        names: list[str] = []
        try:
            names, start = self._head(title, [tidy(name).casefold() for name in landmarks], [*map(tidy, header)])
            cells = self._body(start, len(names))
        except (csv.Error, ValueError):
            raise ColonnadeError(
                f"{title} has a row with more cells than the header, a stray or unclosed quote, or a cell above the "
                f"limit of {MAX_CELL:,} characters (row {self._first_fault(len(names))}); "
                "put quotes around each cell that holds the separator"
            ) from None
        return self._without_blanks(cells.rename_columns(names))

    def row_number(self, row: int, rows: int) -> int:
        """What a spreadsheet calls one of the table's `rows`."""
        filled = [number for number, cells in enumerate(self._records(), 1) if any(map(str.strip, cells))]
        return filled[max(row - rows, -len(filled))]

    def _lines(self, start: int = 0) -> Iterator[str]:
        (stream := io.BytesIO(self.data)).seek(start)
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        return iter(lambda: text.readline(_HEAD), "")

    def _records(self, lines: Iterator[str] | None = None, strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(lines or self._lines(), delimiter=self.separator, skipinitialspace=True, strict=strict)

    def _head(self, title: str, landmarks: Sequence[str], header: list[str]) -> tuple[list[str], int]:
        """The column names, padded with blanks to the width of the first rows, and where the rows below them start."""
        rows, ends = list[list[str]](), [0]

        def counted() -> Iterator[str]:
            for line in self._lines():
                ends[-1] += len(line.encode())
                yield line

        for row in islice(self._records(counted()), _HEADER_WITHIN):
            if len(row) > MAX_COLUMNS + 1:
                raise ColonnadeError(f"{title} is above the limit of {MAX_COLUMNS:,} columns; remove some")
            rows.append([*map(tidy, row)])
            ends.append(ends[-1])
            if ends[-1] > _HEAD and len(rows) > 2:
                break
        position = _first_full(rows)
        names, width = rows[position], max(map(len, rows[position:]))
        if header:
            if len(header) > width or any(any(row[len(header) :]) for row in rows[position:]):
                raise ColonnadeError(f"{title} has {width} columns, and the header that was given names {len(header)}")
            same = sum(own.casefold() == name.casefold() for own, name in zip(names, header, strict=False))
            position, names = position - (same < min(2, len(header))), header
        else:
            _check_header(rows[position:], landmarks)
        return names + [""] * (width - len(names)), ends[position] if position >= 0 else 0

    def _body(self, start: int, width: int) -> pa.Table:
        names, quoted, cells = [str(position) for position in range(width)], self.data.find(b'"', start) >= 0, None
        if not quoted or self.data.find(f'{self.separator} "'.encode(), start) < 0:
            with suppress(pa.ArrowInvalid):
                cells = pyarrow.csv.read_csv(
                    pa.BufferReader(pa.py_buffer(self.data).slice(start)),
                    pyarrow.csv.ReadOptions(column_names=names, block_size=min(max(1 << 22, width << 15), 1 << 28)),
                    pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted),
                    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
                )
        if cells is None:
            import pandas as pd  # It is slower, but takes short rows and a space before a quote.

            (body := io.BytesIO(self.data)).seek(start)
            frame = pd.read_csv(
                body, sep=self.separator, names=names, dtype=str, na_filter=False, skipinitialspace=True
            )
            cells = pa.table({name: pa.array(frame[name].fillna(""), pa.string()) for name in names})
        # Both readers let a stray quote swallow rows, so a file whose cells span lines is read again strictly.
        if quoted and any(map(_spans_lines, cells.columns)):
            deque(self._records(self._lines(start), strict=True), maxlen=0)
        return cells

    def _first_fault(self, width: int) -> int:
        sound = 0
        with suppress(csv.Error):
            for _ in takewhile(lambda cells: not width or len(cells) <= width, self._records(strict=True)):
                sound += 1
        return sound + 1

    def _without_blanks(self, cells: pa.Table) -> pa.Table:
        """Drop empty rows, empty columns without a name, and the index column that pandas saves."""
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
                    f"column {position + 1} has values but no name (row {self.row_number(row, len(cells))}); "
                    "name it in the header, or put quotes around each cell that holds the separator"
                )
        return cells.select(
            [k for k, name in enumerate(cells.column_names) if name and not _SAVED_INDEX.fullmatch(name)]
        )


def _first_full(rows: Sequence[list[str]]) -> int:
    """A title stops short of the table's last column. The first row that does not is the header, or there is none."""
    filled = [[place for place, cell in enumerate(row) if cell] for row in rows]
    full = [position for position, places in enumerate(filled) if 2 * len(places) > max(map(len, filled))]
    reach = statistics.median_high(filled[position][-1] for position in full) if full else 0
    return next((position for position in full if filled[position][-1] >= reach), 0)


def _check_header(rows: Sequence[list[str]], landmarks: Sequence[str]) -> None:
    """Column names leave the site, so a row of data that happens to hold a landmark must never pass."""
    names = [name.casefold() for name in rows[0]]
    digits = any(name[:1].isdigit() for name in names)
    if not landmarks:
        numbers = [name for name in names if re.fullmatch(r"[-+]?[\d.,]+", name)]
        if 3 * len(numbers) > len(names) and numbers != sorted({*numbers}, key=lambda name: (len(name), name)):
            raise NoHeaderError
        return
    if not (landmark := next((name for name in landmarks if name in names), None)):
        raise NoHeaderError
    place = names.index(landmark)
    if digits and any(row[place].casefold() == landmark for row in rows[1:] if len(row) > place):
        raise NoHeaderError


def _spans_lines(column: pa.ChunkedArray) -> bool:
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in column.chunks)
    return any(b"\n" in text or b"\r" in text for text in texts)


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim_whitespace(column), "")
