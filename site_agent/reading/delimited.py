"""Reads a CSV or TSV file into an Arrow table of cells, allowing for the quirks of the programs that export them."""

import codecs
import csv
import io
import re
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, takewhile
from pathlib import Path

import clevercsv
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from protocol.errors import ColonnadeError
from site_agent import scratch
from site_agent.reading import unpacking
from site_agent.reading.headers import check_header, first_table_row, header_without_row_names, row_replaced_by
from site_agent.reading.numerals import decimal_marks
from site_agent.reading.options import ParseOptions
from site_agent.reading.quotes import with_doubled_quotes
from site_agent.reading.unpacking import Bytes
from site_agent.reading.words import MAX_CELL, tidy

MAX_COLUMNS = 100_000
_HEADER_WITHIN = 50  # Rows.
_SAMPLE, _HEAD, _LARGE = 1 << 14, 1 << 24, 1 << 24  # Bytes.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,11})(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
_NULL_VALUES = ["", "?", "NA", "N/A", "NULL", "null", "NaN", "nan"]


@dataclass(frozen=True)
class Delimited:
    data: Bytes
    """The file's text, in UTF-8."""
    separator: str
    scratch: Path | None = None
    """The folder for the cells, if they are too many to hold in memory."""
    skip_rows: int | None = None
    """The number of lines above the table. Without it, title rows are recognised by their shape."""

    @classmethod
    def of(cls, data: Bytes, scratch: Path | None, skip_rows: int | None) -> "Delimited":
        begin = cls(data, ",", scratch, skip_rows)._begin
        sample = data[begin : begin + _SAMPLE].decode(errors="ignore")
        dialect = clevercsv.Detector().detect(sample, delimiters=list(",;\t|"))
        separator = (dialect and dialect.delimiter) or ","
        return cls(with_doubled_quotes(data, begin, separator), separator, scratch, skip_rows)

    def cells(
        self, title: str, key_names: Sequence[str], parsing: ParseOptions, verbatim: bool
    ) -> tuple[pa.Table, str | None]:
        """Return the cells, and the decimal mark if it is clear. The header must have one of `key_names`, if any."""
        names: list[str] = []
        try:
            key_names = [tidy(name).casefold() for name in key_names]
            names, start, first = self._head(title, key_names, [*map(tidy, parsing.header)])
            decimal = parsing.decimal or self._decimal_mark(first)
            exact = {*key_names, *(tidy(name).casefold() for name in parsing.text)}
            typed = (
                len(self.data) > _LARGE and decimal == "." and not (parsing.missing or parsing.date_format or verbatim)
            )
            numeric = {
                k
                for k, name in enumerate(names)
                if typed and name.casefold() not in {"", *exact} and _are_plain_numbers(first[k])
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
        """Return the number that a spreadsheet shows for `row`, which is a position among the table's `rows` rows."""
        filled = [number for number, cells in enumerate(self._records(), 1) if any(map(str.strip, cells))]
        return filled[max(row - rows, -len(filled))] + (self.skip_rows or 0)

    def _decimal_mark(self, first: Sequence[Sequence[str]]) -> str | None:
        """Return None if the first rows leave it open. A file separated by commas seldom has decimal commas."""
        marks = decimal_marks(first[:200], self.separator == ";") | ({"."} if self.separator == "," else set())
        return marks.pop() if len(marks) == 1 else None

    @property
    def _begin(self) -> int:
        """The offset of the first byte after any byte order mark and the skipped rows."""
        mark = len(codecs.BOM_UTF8) if self.data[:3] == codecs.BOM_UTF8 else 0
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

    def _head(self, title: str, key_names: Sequence[str], header: list[str]) -> tuple[list[str], int, list[list[str]]]:
        """Return the column names, the offset at which the data starts, and the first rows' cells by column.

        The names are padded with blanks to the width of those rows.
        """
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
        if (position := header_without_row_names(rows, [*key_names, *map(str.casefold, header)])) is not None:
            # An unquoted comma in every row, as in 1,234, looks the same. R quotes its row names, which settles it.
            if self.separator == "," and self.data[ends[position] : ends[position] + 1] != b'"':
                raise ColonnadeError(
                    f"the rows of {title} have one cell more than its header; if the first is a row name, start the "
                    "header with a comma, and otherwise put quotes around each cell that holds one"
                )
            rows[position].insert(0, "")
        else:
            position = first_table_row(rows, key_names, bool(header), titles_skipped=self.skip_rows is not None)
        names, width = header or rows[position], max(map(len, rows[position:]))
        if header:
            position = row_replaced_by(header, rows, position, title, titles_skipped=self.skip_rows is not None)
        else:
            check_header(rows[position:], key_names)
        first = [[row[k] for row in rows[position + 1 :] if k < len(row)] for k in range(width)]
        return names + [""] * (width - len(names)), ends[position] if position >= 0 else begin, first

    def _body(self, start: int, width: int, numeric: set[int]) -> pa.Table:
        """Read the rows from the offset `start`.

        The `numeric` columns are parsed as numbers straight away, which saves a pass. If one of them turns out to hold
        a word, every column is read as text.
        """
        names, quoted, cells = [str(position) for position in range(width)], self.data.find(b'"', start) >= 0, None
        too_large = len(self.data) > unpacking.HELD_BYTES
        types = {name: pa.float64() if k in numeric else pa.string() for k, name in enumerate(names)}
        with suppress(pa.ArrowInvalid):
            cells = (self._streamed if too_large else pyarrow.csv.read_csv)(
                self._from(start),
                pyarrow.csv.ReadOptions(
                    column_names=names, block_size=max(1 << (24 if too_large else 20), width << 12)
                ),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=quoted),
                pyarrow.csv.ConvertOptions(column_types=types, null_values=_NULL_VALUES, check_utf8=False),
            )
        spaced = quoted and self.data.find(f'{self.separator} "'.encode(), start) >= 0
        if cells is not None and spaced and any(map(_starts_with_a_spaced_quote, cells.columns)):
            cells, numeric = None, set()
        if cells is None and numeric:
            return self._body(start, width, set())
        if cells is None:
            import pandas as pd  # pandas is slower, but accepts short rows and a space before a quote.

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
        """Refuse a column in which two stray quotes have merged the rows between them into one cell.

        Such a cell is recognised by having a whole row's separators on each of its lines.
        """
        breaks = pc.count_substring_regex(column, "\r\n?|\n").to_numpy()
        marks = pc.count_substring(column, self.separator).to_numpy()
        if (marks == breaks * (width - 1))[breaks > 0].all() and marks[breaks > 0].sum() > 2:
            row = self.row_number(int((breaks > 0).argmax()), len(column))
            raise ColonnadeError(
                f"a stray quote in row {row} merges the rows below it into one cell; double the quote, or remove it"
            )

    def _first_fault(self, width: int) -> int:
        """Return the number of the first row that is malformed or has more than `width` cells."""
        valid = 0
        with suppress(csv.Error):
            for _ in takewhile(lambda cells: not width or len(cells) <= width, self._records(strict=True)):
                valid += 1
        return valid + 1 + (self.skip_rows or 0)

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


def _without_empty_rows(cells: pa.Table | pa.RecordBatch) -> pa.Table | pa.RecordBatch:
    blank = pa.repeat(True, len(cells))
    for column in cells.columns:
        blank = pc.and_(blank, _blank(column))
        if not pc.any(blank).as_py():
            return cells
    return cells.filter(pc.invert(blank))


def _are_plain_numbers(cells: Sequence[str]) -> bool:
    numbers = [cell for cell in cells if cell not in _NULL_VALUES]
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
