"""Converts the table in a spreadsheet to CSV text."""

import csv
import io
import re
import zipfile
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from protocol.errors import ColonnadeError
from site_agent.reading.options import ParseOptions
from site_agent.reading.unpacking import encrypted
from site_agent.reading.words import FOOTER, tidy

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".ods")
MAX_BYTES, MAX_CELLS = 1 << 30, 30_000_000

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>/]*>')
_ODS_TAG = re.compile(rb"<table:(?:(table-row)|(?:covered-)?table-cell)([ /][^>]*|)>")
_REPEATS = re.compile(rb'-repeated="(\d{1,18})"')
_FORMULA = re.compile(
    rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"([^>]*)>\s*<(?:\w+:)?f\b[^>]*?(?:/>|>[^<]*</[^>]+>)\s*(?:<(?:\w+:)?v>([^<]*))?'
)
_TO_RECALCULATE = re.compile(rb'fullCalcOnLoad="(1|true)"|calcOnSave="(0|false)"')
_OLE = b"\xd0\xcf\x11\xe0"  # The container of the old xls format, in which Excel also wraps an encrypted workbook.


def read_workbook(path: Path, title: str, key_names: Sequence[str], parsing: ParseOptions) -> bytes:
    """Return one sheet as comma-separated text: the first with one of `key_names` near its top, if there is one."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError, SheetVisibleEnum

    text, skip = io.StringIO(), parsing.skip_rows or 0
    with path.open("rb") as file:
        if file.read(4) == _OLE:
            raise ColonnadeError(f"{title} is encrypted, or in the old xls format; save it as xlsx without a password")
    try:
        _check_size(path, title)
        with CalamineWorkbook.from_path(path) as book:
            shown = (sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible)
            sheets = (
                (name, book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False))
                for name in shown
            )
            first = next((sheet for sheet in sheets if sheet[1]), ("", []))
            tables = (sheet for sheet in chain([first], sheets) if _header(sheet[1], key_names, skip) is not None)
            name, rows = next(tables, first)
            if parsing.sole_sheet and next(tables, None):
                raise ColonnadeError(f"{title} has several tabs with a column {key_names[0]!r}; keep only one")
        top = _header(rows, key_names, skip) or 0
        for row in _uncalculated(path, name):
            if row > top and not any(FOOTER.fullmatch(str(cell)) for cells in rows[row:][:1] for cell in cells):
                raise ColonnadeError(
                    f"{title} has formulas without values (row {row + 1}); "
                    "open it in a spreadsheet, recalculate it, and save it"
                )
    except PasswordError:
        raise encrypted(title) from None
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError, KeyError) as error:
        raise OSError from error
    csv.writer(text).writerows(map(_whole_as_int, row) if k >= skip else () for k, row in enumerate(rows))
    return text.getvalue().encode() or b"\n"


def _header(rows: list[list[Any]], key_names: Sequence[str], skip: int) -> int | None:
    """Return the position of the first row near the top that has one of `key_names`."""
    wanted = {tidy(name).casefold() for name in key_names}
    top = enumerate(rows[skip : skip + 50], skip)
    return next((k for k, row in top if not wanted or any(tidy(str(c)).casefold() in wanted for c in row)), None)


def _uncalculated(path: Path, name: str) -> list[int]:
    """Return the rows of an xlsx sheet that have a formula whose value was never calculated.

    openpyxl stores no value for such a formula. XlsxWriter stores 0, and marks the workbook to be recalculated.
    """
    with zipfile.ZipFile(path) as archive:
        if not name or "xl/workbook.xml" not in archive.namelist():
            return []
        book, links = archive.read("xl/workbook.xml"), archive.read("xl/_rels/workbook.xml.rels")
        tabs = {tab.get("name"): tab.attrib for tab in ElementTree.fromstring(book).findall(".//{*}sheet")}
        parts = {link.get("Id"): link.get("Target", "") for link in ElementTree.fromstring(links)}
        part = parts[next((value for key, value in tabs[name].items() if key.endswith("}id")), "")]
        sheet = archive.read(part[1:] if part.startswith("/") else f"xl/{part}")
    formulas = _FORMULA.findall(sheet) if b"f>" in sheet else []
    calculated = {column for column, _, _, value in formulas if value not in (b"", b"0")}
    stale = _TO_RECALCULATE.search(book)
    return [
        int(row) - 1
        for column, row, kind, value in formulas
        if (not value and b't="str"' not in kind) or (stale and value == b"0" and column not in calculated)
    ]


def _check_size(path: Path, title: str) -> None:
    """Refuse a workbook that is too large.

    A sheet is loaded as one rectangle, so a stray cell far away takes as much memory as a full table.
    """
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
            raise ColonnadeError(f"{title} unpacks to over the limit of {MAX_BYTES >> 30} GiB; save it as CSV")
        for name in archive.namelist():
            if name == "content.xml":
                span = _ods_span(archive.read(name))
            elif name.startswith("xl/worksheets/"):
                span = _xlsx_span(archive.read(name))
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
    """Count the cells that all the sheets span, since they are parsed together.

    In ods a cell has no address, and one tag may stand for many repeated cells.
    """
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


def _whole_as_int(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53 else cell
