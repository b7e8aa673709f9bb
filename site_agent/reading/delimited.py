"""Reads a CSV or TSV file, as people save them, into cells of text."""

import codecs
import csv
import io
import re
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile
from pathlib import Path

import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from protocol.errors import ColonnadeError
from site_agent import scratch
from site_agent.reading import unpacking
from site_agent.reading.numerals import decimal_marks
from site_agent.reading.options import ParseOptions
from site_agent.reading.unpacking import Bytes
from site_agent.reading.words import MAX_CELL, NO_NUMBER, tidy

MAX_COLUMNS = 100_000
_HEADER_WITHIN, _TITLES = 50, 4  # Rows.
_SAMPLE, _HEAD, _LARGE = 1 << 14, 1 << 24, 1 << 24  # Bytes.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,11})(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
_GAPS = ["", "?", "NA", "N/A", "NULL", "null", "NaN", "nan"]


class NoHeaderError(Exception):
    """The row where the header should be does not name the landmark, or looks like data."""


@dataclass(frozen=True)
class Delimited:
    data: Bytes
    """UTF-8."""
    separator: str
    scratch: Path | None = None
    """Where the cells go if they are too many to hold."""
    skip_rows: int | None = None
    """The lines above the table. Without it, titles are told from the header by their shape."""

    @classmethod
    def of(cls, data: Bytes, scratch: Path | None, skip_rows: int | None) -> "Delimited":
        begin = cls(data, ",", scratch, skip_rows)._begin
        sample = data[begin : begin + _SAMPLE].decode(errors="ignore")
        dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
        separator = (dialect and dialect.delimiter) or ","
        return cls(_with_doubled_quotes(data, begin, separator), separator, scratch, skip_rows)

    def cells(
        self, title: str, landmarks: Sequence[str], parsing: ParseOptions, verbatim: bool
    ) -> tuple[pa.Table, str | None]:
        """The cells and the decimal mark, if it is clear. The header must name one of `landmarks`, if there are any."""
        names: list[str] = []
        try:
            landmarks = [tidy(name).casefold() for name in landmarks]
            names, start, first = self._head(title, landmarks, [*map(tidy, parsing.header)])
            decimal = parsing.decimal or self._decimal_mark(first)
            exact = {*landmarks, *(tidy(name).casefold() for name in parsing.text)}
            typed = (
                len(self.data) > _LARGE and decimal == "." and not (parsing.missing or parsing.date_format or verbatim)
            )
            numeric = {
                k for k, name in enumerate(names) if typed and name.casefold() not in {"", *exact} and _plain(first[k])
            }
            cells = self._body(start, len(names), numeric)
        except (csv.Error, ValueError):
            raise ColonnadeError(
                f"{title} has a row with more cells than the header, a stray or unclosed quote, or a cell above the "
                f"limit of {MAX_CELL:,} characters (row {self._first_fault(len(names))}); "
                "put quotes around each cell that holds the separator"
            ) from None
        return self._without_blanks(cells.rename_columns(names)), decimal

    def row_number(self, row: int, rows: int) -> int:
        """What a spreadsheet calls one of the table's `rows`."""
        filled = [number for number, cells in enumerate(self._records(), 1) if any(map(str.strip, cells))]
        return filled[max(row - rows, -len(filled))] + (self.skip_rows or 0)

    def _decimal_mark(self, first: Sequence[Sequence[str]]) -> str | None:
        """None where the first rows leave it open. A file separated by commas seldom has decimal commas."""
        marks = decimal_marks(first[:200], self.separator == ";") | ({"."} if self.separator == "," else set())
        return marks.pop() if len(marks) == 1 else None

    @property
    def _begin(self) -> int:
        mark = len(codecs.BOM_UTF8) * (self.data[:3] == codecs.BOM_UTF8)
        return mark + sum(len(line.encode()) for line in islice(self._lines(mark), self.skip_rows or 0))

    def _from(self, start: int) -> pa.BufferReader:
        return pa.BufferReader(pa.py_buffer(self.data).slice(start))

    def _lines(self, start: int) -> Iterator[str]:
        text = io.TextIOWrapper(self._from(start), "utf-8", newline="")
        return iter(lambda: text.readline(_HEAD), "")

    def _records(self, lines: Iterator[str] | None = None, strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(
            lines or self._lines(self._begin), delimiter=self.separator, skipinitialspace=True, strict=strict
        )

    def _head(self, title: str, landmarks: Sequence[str], header: list[str]) -> tuple[list[str], int, list[list[str]]]:
        """The names, padded with blanks to the first rows' width; where those rows start; and their cells by column."""
        rows, ends = list[list[str]](), [begin := self._begin]

        def counted() -> Iterator[str]:
            for line in self._lines(begin):
                ends[-1] += len(line.encode())
                yield line

        for row in islice(self._records(counted()), _HEADER_WITHIN):
            if len(row) > MAX_COLUMNS + 1:
                raise ColonnadeError(f"{title} is above the limit of {MAX_COLUMNS:,} columns; remove some")
            rows.append([*map(tidy, row)])
            ends.append(ends[-1])
            if ends[-1] > _HEAD and len(rows) > 2:
                break
        if not any(map(any, rows)):
            where, remedy = (" below skip_rows", "lower that") if self.skip_rows else ("", "export it again")
            raise ColonnadeError(f"{title} is empty{where}, so it has no header; {remedy}")
        if (position := _short_header(rows, [*landmarks, *map(str.casefold, header)])) is not None:
            # A comma in every row, as in 1,234, looks the same. R's quotes tell the two apart.
            if self.separator == "," and self.data[ends[position] : ends[position] + 1] != b'"':
                raise ColonnadeError(
                    f"the rows of {title} have one cell more than its header; if the first is a row name, start the "
                    "header with a comma, and otherwise put quotes around each cell that holds one"
                )
            rows[position].insert(0, "")
        elif self.skip_rows is not None:
            position = next(k for k, row in enumerate(rows) if any(row))
        else:
            position = _first_full(rows)
            position += 0 if header else _wide_titles(rows[position:], landmarks)
        names, width = rows[position], max(map(len, rows[position:]))
        if header:
            if len(header) > width or any(any(row[len(header) :]) for row in rows[position:]):
                raise ColonnadeError(f"{title} has {width} columns, and the header that was given names {len(header)}")
            same = sum(own.casefold() == name.casefold() for own, name in zip(names, header, strict=False))
            if same < min(2, len(header)):
                # It has no header, so only a line of one cell can be a title.
                wide = (k for k, row in enumerate(rows) if sum(map(bool, row)) > 1 or self.skip_rows is not None)
                position = next(wide, position) - 1
            names = header
        else:
            _check_header(rows[position:], landmarks)
        first = [[row[k] for row in rows[position + 1 :] if k < len(row)] for k in range(width)]
        return names + [""] * (width - len(names)), ends[position] if position >= 0 else begin, first

    def _body(self, start: int, width: int, numeric: set[int]) -> pa.Table:
        """The `numeric` columns are parsed at once, which saves a pass. If one holds a word, all stay text."""
        names, quoted, cells = [str(position) for position in range(width)], self.data.find(b'"', start) >= 0, None
        vast = len(self.data) > unpacking.HELD_BYTES
        types = {name: pa.float64() if k in numeric else pa.string() for k, name in enumerate(names)}
        with suppress(pa.ArrowInvalid):
            cells = (self._streamed if vast else pyarrow.csv.read_csv)(
                self._from(start),
                pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << (24 if vast else 20), width << 12)),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=_GAPS, check_utf8=False),
            )
        spaced = quoted and self.data.find(f'{self.separator} "'.encode(), start) >= 0
        if cells is not None and spaced and any(map(_starts_with_a_spaced_quote, cells.columns)):
            cells, numeric = None, set()
        if cells is None and numeric:
            return self._body(start, width, set())
        if cells is None:
            import pandas as pd  # It is slower, but takes short rows and a space before a quote.

            body = self._from(start)
            frame = pd.read_csv(
                body, sep=self.separator, names=names, dtype=str, na_filter=False, skipinitialspace=True
            )
            cells = pa.table({name: pa.array(frame[name].fillna(""), pa.string()) for name in names})
        # Both readers let a stray quote swallow rows, so a file whose cells span lines is read again strictly.
        if quoted and any(map(_spans_lines, cells.columns)):
            deque(self._records(self._lines(start), strict=True), maxlen=0)
            for column in filter(_spans_lines, cells.columns):
                self._check_swallowed(column, width)
        return cells

    def _streamed(self, *arguments: object) -> pa.Table:
        batches = pyarrow.csv.open_csv(*arguments)
        return scratch.table(self.scratch, batches.schema, map(_without_empty_rows, batches))

    def _check_swallowed(self, column: pa.ChunkedArray, width: int) -> None:
        """Two stray quotes make one cell of the rows between them, which then has a row's separators on each line."""
        breaks = pc.count_substring_regex(column, "\r\n?|\n").to_numpy()
        marks = pc.count_substring(column, self.separator).to_numpy()
        if (marks == breaks * (width - 1))[breaks > 0].all() and marks[breaks > 0].sum() > 2:
            row = self.row_number(int((breaks > 0).argmax()), len(column))
            raise ColonnadeError(f"a stray quote in row {row} takes in the rows below it; double it, or remove it")

    def _first_fault(self, width: int) -> int:
        sound = 0
        with suppress(csv.Error):
            for _ in takewhile(lambda cells: not width or len(cells) <= width, self._records(strict=True)):
                sound += 1
        return sound + 1 + (self.skip_rows or 0)

    def _without_blanks(self, cells: pa.Table) -> pa.Table:
        """Drop empty rows, empty columns without a name, and the index column that pandas saves."""
        cells = _without_empty_rows(cells)
        for position, name in enumerate(cells.column_names):
            if position and not name and (row := pc.index(_blank(cells[position]), False).as_py()) >= 0:
                raise ColonnadeError(
                    f"column {position + 1} has values but no name (row {self.row_number(row, len(cells))}); "
                    "name it in the header, or put quotes around each cell that holds the separator"
                )
        return cells.select([k for k, name in enumerate(cells.column_names) if name])


def _with_doubled_quotes(data: Bytes, begin: int, separator: str) -> Bytes:
    """Spark writes a quote inside a cell as \\" and not as "". A file that is well formed only so is respelled."""
    if data.find(b"\\", begin) < 0 or data.find(b'\\"', begin) < 0:
        return data
    escaped, doubled, ends = rb'"(?:[^"\\]++|\\.)*+"', rb'"(?:[^"]++|"")*+"', separator.encode() + b"\r\n"

    def well_formed(quoted: bytes) -> bool:
        cell = rb'(?:%b|[^"%b]*+)' % (quoted, ends)
        return bool(re.compile(rb"(?:%b[%b])*+%b" % (cell, ends, cell), re.DOTALL).fullmatch(data, begin))

    def respelled(cell: re.Match[bytes]) -> bytes:
        return b'"%b"' % b"\\".join(part.replace(b'\\"', b'""') for part in cell[0][1:-1].split(b"\\\\"))

    if not well_formed(escaped) or well_formed(doubled):
        return data
    return data[:begin] + re.sub(escaped, respelled, data[begin:], flags=re.DOTALL)


def _short_header(rows: Sequence[list[str]], landmarks: Sequence[str]) -> int | None:
    """Where the header is, if it has no cell for a first column of row names, as R's write.table leaves it."""
    naming = [k for k, row in enumerate(rows) if any(name.casefold() in landmarks for name in row if name)]
    if not naming or any(len(title) > len(rows[naming[0]]) for title in rows[: naming[0]]):
        return None
    names, below = rows[naming[0]], [row for row in rows[naming[0] + 1 :] if row]
    if any(rows[k] is below[0] for k in naming[1:]):  # It is a title that mentions a column.
        return None
    longer = all(names) and all(len(row) == len(names) + 1 for row in below) and any(row[-1] for row in below)
    return naming[0] if longer and len({row[0] for row in below}) == len(below) else None


def _first_full(rows: Sequence[list[str]]) -> int:
    """A title stops short of the table's last column. The first row that does not is the header, or there is none."""
    filled = [[place for place, cell in enumerate(row) if cell] for row in rows]
    full = [position for position, places in enumerate(filled) if 2 * len(places) > max(map(len, filled))]
    reach = statistics.median_high(filled[position][-1] for position in full) if full else 0
    return next((position for position in full if filled[position][-1] >= reach), 0)


def _wide_titles(rows: Sequence[list[str]], landmarks: Sequence[str]) -> int:
    """A title with separators in it can span the table. The header is then a row that cannot be data.

    It holds words alone, a landmark that does not recur, and the names of that or of two other columns of numbers.
    """
    for position, (row, below) in enumerate(pairwise(rows[: _TITLES + 2])):
        names = [name.casefold() for name in row]
        if landmark := next((name for name in landmarks if name in names), None):
            words = all(name[0].isalpha() and name not in NO_NUMBER for name in names if name)
            numbered = [name for name, cell in zip(names, below, strict=False) if name and cell[:1].isdigit()]
            header = words and (landmark in numbered or len(numbered) > 1) and not _recurs(rows[position:], landmark)
            return position if header else 0
    return 0


def _recurs(rows: Sequence[list[str]], landmark: str) -> bool:
    """Whether it is found again below its cell in the first row."""
    place = [name.casefold() for name in rows[0]].index(landmark)
    return any(row[place].casefold() == landmark for row in rows[1:] if len(row) > place)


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
    if digits and _recurs(rows, landmark):
        raise NoHeaderError


def _without_empty_rows(cells: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
    blank = pa.repeat(True, len(cells))
    for column in cells.columns:
        blank = pc.and_(blank, _blank(column))
        if not pc.any(blank).as_py():
            return cells
    return cells.filter(pc.invert(blank))


def _plain(cells: Sequence[str]) -> bool:
    numbers = [cell for cell in cells if cell not in _GAPS]
    return bool(numbers) and all(map(_PLAIN_NUMBER.fullmatch, numbers))


def _starts_with_a_spaced_quote(column: pa.ChunkedArray) -> bool:
    return column.type == pa.string() and bool(pc.any(pc.starts_with(column, ' "')).as_py())


def _spans_lines(column: pa.ChunkedArray) -> bool:
    if column.type != pa.string():
        return False
    texts = (bytes(chunk.buffers()[2] or b"") for chunk in column.chunks)
    return any(b"\n" in text or b"\r" in text for text in texts)


def _blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.equal(pc.utf8_trim_whitespace(column), "") if column.type == pa.string() else column.is_null()
