"""The sheet on which a person marks features keep or drop.

It is written twice: as a workbook, which opens alike in every locale, and as CSV, for editors and scripts.
"""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import xlsxwriter

from colonnade.display.text import printable
from colonnade.files.spreadsheets import as_text
from coordinator.api.results import RankResult, RunResult
from coordinator.api.wording import listed
from protocol.errors import ColonnadeError
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import open_table
from site_agent.reading.words import tidy

_STEM, _SUFFIXES = "review", (".csv", ".xlsx", ".ods", ".tsv", ".txt", ".xls", ".numbers")
_MARKS = ("keep", "drop")
_HEADER = {"feature": 32, "decision": 11, "rank": 7, "relevance": 11, "redundancy": 13, "remark": 45, "near-copies": 60}
_HINT = "keep: always in the model. drop: never. Blank: pruning decides."


@dataclass(frozen=True)
class Review:
    marks: Mapping[str, str]
    places: Mapping[str, str]
    """The file and row of each marked name that is not in the ranking. Only the sites can check that it exists."""
    file: Path | None = None
    """The sheet that was read, or None if no sheet has a new mark."""

    def marked(self, mark: str) -> list[str]:
        return [name for name, given in self.marks.items() if given == mark]

    def locate(self, error: ColonnadeError) -> ColonnadeError:
        """Return `error` with the file and row in front, if it is about a name in `places`."""
        place = next((place for name, place in self.places.items() if repr(name) in str(error)), None)
        return ColonnadeError(f"{place}: {error}") if place else error


def write(folder: Path, result: RankResult) -> None:
    rows = list(_rows(result).values())
    with (folder / f"{_STEM}.csv").open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        escaped = ([_escaped(name), *(as_text(c) if isinstance(c, str) else c for c in rest)] for name, *rest in rows)
        csv.writer(file).writerows([_HEADER, *escaped])
    plain = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with xlsxwriter.Workbook(folder / f"{_STEM}.xlsx", plain) as book:
        sheet = book.add_worksheet("review")
        sheet.write_row(0, 0, _HEADER, book.add_format({"bold": True}))
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row):
                if cell != "":
                    (sheet.write_string if isinstance(cell, str) else sheet.write_number)(number, column, cell)
        for column, width in enumerate(_HEADER.values()):
            sheet.set_column(column, column, width)
        sheet.data_validation(1, 1, len(rows), 1, {"validate": "list", "source": [*_MARKS], "input_message": _HINT})
        sheet.freeze_panes(1, 2)


def read(folder: Path, result: RankResult, sheet: Path | None = None) -> Review:
    """Read the marks from `sheet`, or else from whichever of the folder's sheets has been marked."""
    files = (
        [sheet] if sheet else [f for f in sorted(folder.iterdir()) if f.suffix.lower() in _SUFFIXES and _is_sheet(f)]
    )
    if not files:
        raise ColonnadeError(f"{folder} has lost its review sheet; put it back, or name one with --sheet")
    unchanged = Review(_marks(result), {})
    edited = {file: review for file in files if (review := _read(file, result)).marks != unchanged.marks}
    first = next(iter(edited.values()), unchanged)
    if any(review.marks != first.marks for review in edited.values()):
        raise ColonnadeError(f"{listed([*map(str, edited)])} are marked differently; name one with --sheet")
    return first


def _is_sheet(file: Path) -> bool:
    """Whether a file is a review sheet. Copies such as "review (1).xlsx" are, and lock files are not."""
    return _STEM in file.stem.casefold() and not file.name.startswith((".", "~"))


def _read(file: Path, result: RankResult) -> Review:
    try:
        table = open_table(file, "feature", "keep the sheet's header", ParseOptions(sole_sheet=True), title="it")
    except ColonnadeError as error:
        raise ColonnadeError(f"{file}: {error}") from None
    if not (decision := table.find("decision")):
        raise ColonnadeError(f"{file}: the header, above row {table.row_number(0)}, lacks 'decision'; put it back")
    columns = {name: table.text(name).to_pylist() for name in table.names}
    names, words = columns.pop(table.find("feature") or ""), columns.pop(decision)
    listed_names = _rows(result)
    known = {tidy(escape(name)): name for escape in (_escaped, as_text, str) for name in listed_names}
    seen: dict[str, str] = {}
    places = {}

    def place(row: int) -> str:
        return f"{file}, row {table.row_number(row)}"

    for row, (cell, word) in enumerate(zip(names, words, strict=True)):
        name, mark = known.get(cell) or known.get(cell.removeprefix("'"), cell), word.casefold()
        if mark not in ("", *_MARKS):
            raise ColonnadeError(f"{place(row)}: the decision on {name!r} is {word!r}; write keep, drop or nothing")
        if not mark and (stray := [title for title, cells in columns.items() if cells[row].casefold() in _MARKS]):
            raise ColonnadeError(f"{place(row)}: the mark on {name!r} is under {stray[0]!r}; move it to 'decision'")
        if mark and not name:
            raise ColonnadeError(f"{place(row)}: a decision has no feature; name it, or clear the row")
        if mark and seen.get(name) not in (None, "", mark):
            raise ColonnadeError(f"{place(row)}: {name!r} is marked both keep and drop; choose one")
        if mark and name not in listed_names:
            places[name] = place(row)
        seen[name] = mark or seen.get(name, "")
    return Review({name: mark for name, mark in (_marks(result) | seen).items() if mark}, places, file)


def _marks(result: RankResult) -> dict[str, str]:
    return dict.fromkeys(result.keep, "keep") | dict.fromkeys(result.drop, "drop")


def _rows(result: RankResult) -> dict[str, list[str | float]]:
    """Return the sheet's rows: the flagged features, the ranking, and then others that a reviewer may want to mark."""
    marks, ranked = _marks(result), {entry.feature: (place, entry) for place, entry in enumerate(result.ranking, 1)}
    copies = {group.feature: listed([*group.copies], 20) for group in result.groups or ()}
    remarks = {}
    if isinstance(result, RunResult):
        remarks = dict.fromkeys(result.baseline.dropped if result.baseline else (), "in the baseline, and not chosen")
        remarks |= dict.fromkeys(result.chosen, "chosen")
    flags = {flag.feature: f"flagged, so left out unless kept: {flag.reason}" for flag in result.flagged}
    rows: dict[str, list[str | float]] = {}
    for name in dict.fromkeys([*flags, *ranked, *remarks, *marks]):
        place, entry = ranked.get(name, (0, None))
        figures: list[str | float] = (
            [place, round(entry.relevance, 4), round(entry.redundancy, 4)] if entry else [""] * 3
        )
        rows[name] = [name, marks.get(name, ""), *figures, (remarks | flags).get(name, ""), copies.get(name, "")]
    return rows


def _escaped(name: object) -> str:
    """Escape a name such as 1.10 or 3.May, so that a spreadsheet does not turn it into a number or a date."""
    text = as_text(printable(str(name)))
    return text if text[0].isalpha() or text[0] == "'" else f"'{text}"
