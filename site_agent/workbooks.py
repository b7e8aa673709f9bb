"""Reads a spreadsheet's table, as the text that saving it as CSV should give."""

import csv
import io
import re
import zipfile
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from protocol.errors import ColonnadeError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".ods")
MAX_BYTES, MAX_CELLS = 1 << 30, 30_000_000

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*>')
_ODS_TAG = re.compile(rb"<table:(?:(table-row)|(?:covered-)?table-cell)([ /][^>]*|)>")
_REPEATS = re.compile(rb'-repeated="(\d{1,18})"')
_UNCALCULATED = re.compile(rb'<c (?:(?!t="str")[^>])*><f>[^<]*</f>(<v ?/>|<v></v>)?</c>')


def read_workbook(path: Path, title: str, landmarks: Sequence[str], sole: bool) -> bytes:
    """Separated by commas. A cover sheet is passed over if a later one has one of the `landmarks` near its top.

    With `sole`, no second sheet may have one.
    """
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    text = io.StringIO()
    try:
        _check_size(path, title)
        with CalamineWorkbook.from_path(path) as book:
            shown = (sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible)
            sheets = (
                book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False) for name in shown
            )
            first = next(filter(None, sheets), [])
            tables = (rows for rows in chain([first], sheets) if _has_any(rows, landmarks))
            csv.writer(text).writerows(map(_spelled, row) for row in next(tables, first))
            if sole and next(tables, None):
                raise ColonnadeError(f"{title} has several tabs with a column {landmarks[0]!r}; keep only one")
    except (CalamineError, zipfile.BadZipFile) as error:
        raise OSError from error
    return text.getvalue().encode() or b"\n"


def _has_any(rows: list[list[Any]], landmarks: Sequence[str]) -> bool:
    wanted = {name.strip().casefold() for name in landmarks}
    return not wanted or any(str(cell).strip().casefold() in wanted for row in rows[:50] for cell in row)


def _check_size(path: Path, title: str) -> None:
    """A sheet is held as one rectangle, so a stray cell far away costs as much as a full table."""
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise ColonnadeError(f"{title} unpacks to over the limit of {MAX_BYTES >> 30} GiB; save it as CSV")
        for name in archive.namelist():
            if name == "content.xml":
                span = _ods_span(archive.read(name))
            elif name.startswith("xl/worksheets/"):
                if b"</f>" in (sheet := archive.read(name)) and _UNCALCULATED.search(sheet):
                    raise ColonnadeError(f"{title} has formulas without values; open it in a spreadsheet, and save it")
                span = _xlsx_span(sheet)
            else:
                continue
            if span > MAX_CELLS:
                raise ColonnadeError(
                    f"{title} spans over the limit of {MAX_CELLS:,} cells; clear stray cells, or save it as CSV"
                )


def _xlsx_span(sheet: bytes) -> int:
    columns, rows = set(), b"0"
    for cell in _FILLED_CELL.finditer(sheet):
        columns.add(cell[1])
        rows = cell[2]
    widths = (sum((letter - 64) * 26**k for k, letter in enumerate(each[::-1])) for each in columns)
    return int(max(widths, default=0) * int(rows))


def _ods_span(content: bytes) -> int:
    """Of all sheets, which are parsed together. A cell has no address, and one tag may stand for many."""
    total = 0
    for sheet in content.split(b"<table:table "):
        row = column = height = width = 0
        for tag in _ODS_TAG.finditer(sheet):
            count = int(repeats[1]) if (repeats := _REPEATS.search(tag[2])) else 1
            row, column = (row + count, 0) if tag[1] else (row, column + count)
            if b"value-type" in tag[2]:
                height, width = row, max(width, column)
        total += height * width
    return total


def _spelled(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
