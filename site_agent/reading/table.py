"""Opens a table in any supported format. A site agent reads its columns only through `Table`."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from protocol.errors import ColonnadeError
from protocol.host.cores import on_every_core, slices
from site_agent.reading.cells import Column, parse, readable
from site_agent.reading.columnar import LazyTable, is_columnar, open_columnar
from site_agent.reading.delimited import MAX_COLUMNS, Delimited
from site_agent.reading.headers import NoHeaderError
from site_agent.reading.id_formats import NOUNS, check_mostly_valid, count_invalid, formats_of, standardised
from site_agent.reading.id_values import check_digits, normalised, rounded
from site_agent.reading.options import IdFormat, ParseOptions
from site_agent.reading.unpacking import COMPRESSED_SUFFIXES, encrypted, read_text
from site_agent.reading.words import FOOTER, MISSING, among, as_text, named, tidy
from site_agent.reading.workbooks import WORKBOOK_SUFFIXES, read_workbook

MAX_ID_BYTES = 1_000
KEY_SEPARATOR = "\x1f"
"""Joins the parts of an ID that has several columns."""

_CELLS_PER_THREAD = 1 << 19
_OTHER_FORMATS = (".xls", ".numbers", ".json", ".jsonl", ".tar", ".tgz", ".7z", ".pkl", ".sas7bdat", ".sav", ".dta")
_SAVED_INDEX = re.compile(r"__index_level_\d+__|Unnamed: 0(\.\d+)?")
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_BY_HEADER = "with header = [...] in the policy, or --header in split and inspect"
_WITHOUT_HEADER = [
    f"name the columns of a file without one {_BY_HEADER}",
    "give the number of rows above the header with skip_rows or --skip-rows",
]
_DAYS_PER_MONTH = 365.2425 / 12


class NoKeyError(ColonnadeError):
    """A table lacks the column that it must have."""


@dataclass(frozen=True)
class Table:
    """An open table, with trimmed column names. Parquet and Arrow columns are loaded on demand, and not cached."""

    names: list[str]
    unreadable: list[str]
    rows: int
    parsing: ParseOptions
    load: Callable[[Sequence[str]], list[pa.ChunkedArray]]
    """Loads the named columns as they are stored, without parsing them."""
    row_number: Callable[[int], int] = lambda row: row + 1
    """Gives the number that a spreadsheet shows for a row. It reads the file again, so use it only for errors."""
    layout: str = ""
    """A description of how the file was read, for the user."""
    verbatim: "Callable[[], Table] | None" = None
    """Reads a text file again, with every column left as text."""
    id: str = ""
    """The ID's column or columns, as for `key`. The policy's `id_format` is about these."""

    def find(self, name: str) -> str | None:
        """Return the column with this name, ignoring letter case unless there is an exact match."""
        if name in self.names:
            return name
        matches = [other for other in self.names if other.casefold() == tidy(name).casefold()]
        if len(matches) > 1:
            raise ColonnadeError(f"several columns are named {name!r} but for letter case; rename the others")
        return matches[0] if matches else None

    def key(self, id: str) -> list[str] | None:
        """Return the columns that `id` names: one column, or several separated by commas. None if any is absent."""
        found = [self.find(id)] if self.find(id) else [*map(self.find, id.split(","))]
        return None if None in found else [name for name in found if name]

    def read(self, names: Sequence[str]) -> list[Column]:
        cells = self.load(names)
        parts = on_every_core(
            lambda part: [parse(*column, self.parsing) for column in zip(names[part], cells[part], strict=True)],
            slices(len(names), _CELLS_PER_THREAD // self.rows),
        )
        return [column for part in parts for column in part]

    def text(self, name: str) -> pa.Array:
        return as_text(self.load([name])[0])

    def keys(self, name: str) -> pa.Array:
        """Return a column of IDs or groups as trimmed text, with the empty string for a missing value.

        17.0 becomes 17, since programs export the same ID in different ways. A column that has an
        `id_format` is given in its standard form, and a cell that is not in that format is missing.
        """
        cells = self.keys_as_written(name)
        if (id_format := self.id_format(name)) is None:
            return cells
        ids = standardised(cells, id_format, self.parsing.phone_region)
        check_mostly_valid(name, cells, ids, id_format)
        return ids

    def id_format(self, name: str) -> IdFormat | None:
        return formats_of(self.key(self.id) or [], self.names, self.parsing).get(name)

    def invalid_keys(self, name: str) -> int:
        """Count the cells of a column that are not in its `id_format`."""
        return count_invalid(self.keys_as_written(name), self.keys(name)) if self.id_format(name) else 0

    def keys_as_written(self, name: str) -> pa.Array:
        """Return `keys` without regard to `id_format`."""
        ids = self._keys(name)
        if name not in self.parsing.text:
            check_digits(name, ids)
        return ids

    def _keys(self, name: str) -> pa.Array:
        [cells] = self.load([name])
        if pa.types.is_integer(cells.type):
            return cells.cast(pa.large_string()).fill_null("").combine_chunks()
        if pa.types.is_floating(cells.type):
            cells = pc.if_else(pc.is_finite(cells), cells, None)
            if (pc.max(pc.abs(cells)).as_py() or 0) >= 2 ** (24 if cells.type == pa.float32() else 53):
                if self.verbatim:
                    return self.verbatim().keys_as_written(name)
                raise rounded(name)
            if pc.all(pc.equal(pc.floor(cells), cells)).as_py():
                cells = cells.cast(pa.int64())
        ids = as_text(cells)
        if name not in self.parsing.text:
            ids = pc.if_else(among(ids, MISSING), "", ids)
        ids = normalised(name, ids, as_text=name in self.parsing.text)
        if (pc.max(pc.binary_length(ids)).as_py() or 0) > MAX_ID_BYTES:
            raise ColonnadeError(f"column {name!r} has IDs above {MAX_ID_BYTES} bytes; name another ID column")
        return ids

    def ids(self, name: str) -> pa.Array:
        """Return each row's ID, from the columns that `name` gives as for `key`.

        The ID is empty for a row that lacks any part of it, and for a last row of totals.
        """
        table, key = replace(self, id=name), self.key(name) or [name]
        ids = joined_ids([*map(table.keys, key)])
        if repeats := _count_repeats(ids):
            raise ColonnadeError(
                f"the ID column {name!r} has repeated IDs (in {repeats} of {len(ids)} rows){table._merged(key, ids)}; "
                "keep one row for each ID or, if each has a row for every month, say, add that column to the ID, "
                "as in --id customer,month, which holds out all the rows of a customer together"
            )
        return ids

    def _merged(self, key: Sequence[str], ids: pa.Array) -> str:
        """If `id_format` has made two different IDs the same, return a clause that says so and gives their rows."""
        nouns = dict.fromkeys(NOUNS[each] for each in map(self.id_format, key) if each)
        if not nouns:
            return ""
        written = joined_ids([*map(self.keys_as_written, key)])
        first = pc.index_in(ids, ids)
        row = pc.index(pc.and_(pc.not_equal(ids, ""), pc.not_equal(written, written.take(first))), True).as_py()
        if row < 0:
            return ""
        return (
            f" once they are read as {' and '.join(nouns)} (id_format): rows {self.row_number(first[row].as_py())} "
            f"and {self.row_number(row)} write the same ID in two ways"
        )


def joined_ids(parts: Sequence[pa.Array]) -> pa.Array:
    """Join the columns of a key. The ID is empty for a row that lacks any part of it, and for a last row of totals."""
    ids, *more = parts
    if FOOTER.fullmatch(ids[-1].as_py()):
        ids = pa.concat_arrays([ids[:-1], pa.array([""], ids.type)])
    for part in more:
        whole = pc.binary_join_element_wise(ids, part, pa.scalar(KEY_SEPARATOR, ids.type))
        ids = pc.if_else(pc.or_(pc.equal(ids, ""), pc.equal(part, "")), "", whole)
    return ids


def _count_repeats(ids: pa.Array) -> int:
    present = ids.filter(pc.not_equal(ids, ""))
    return len(present) - len(present.unique())


def open_table(
    source: Path | pa.Table,
    key_name: str,
    remedy: str,
    parsing: ParseOptions,
    title: str = "",
    verbatim: bool = False,
    scratch: Path | None = None,
) -> Table:
    """Open a table. It must have the column or columns in `key_name`, unless that is empty.

    `remedy` tells the user what to do if it does not. Errors call the table by `title`, which by default is the file's
    name. With `verbatim`, `load` skips the optimisations that change a column's type. `scratch` is the folder for the
    cells of a text file that is too large for memory.
    """
    title = title or (source.name if isinstance(source, Path) else "the table")
    with _reading(title):
        try:
            table = _open(
                source, title, [key_name, *key_name.split(",")] if key_name else [], parsing, verbatim, scratch
            )
        except NoHeaderError:
            table = None
    if table is not None and table.key(key_name) is None and named([key_name], table.unreadable):
        raise NoKeyError(f"column {key_name!r} holds lists, structs or bytes; store it as text or numbers")
    # The names that were found are never listed: in a file without a header they would be a row's values.
    if table is None or (key_name and table.key(key_name) is None):
        wanted = f" with a column {key_name!r}" if key_name else ""
        remedies = [remedy] if remedy else []
        if isinstance(source, Path) and not is_columnar(source):
            remedies += _WITHOUT_HEADER
        raise NoKeyError(f"{title} has no header{wanted}; {', or '.join(remedies)}")
    places: dict[str, int] = {}
    for place, name in enumerate(table.names, 1):
        if places.setdefault(name, place) != place:
            raise ColonnadeError(
                f"columns {places[name]} and {place} of {title} have the same name; "
                f"rename one or, in a text file, name them all {_BY_HEADER}"
            )
    if len(table.names) > MAX_COLUMNS:
        raise ColonnadeError(f"{title} is above the limit of {MAX_COLUMNS:,} columns; remove some")
    if not table.rows:
        raise ColonnadeError(f"{title} has no rows below its header; export it again")
    return replace(table, id=key_name)


def stem_of(path: Path) -> str:
    """Return a file's name without its suffixes: "bank" for both bank.csv and bank.csv.gz."""
    stem = (path.resolve() if path.is_dir() else path).stem
    return Path(stem).stem if path.suffix.lower() in COMPRESSED_SUFFIXES else stem


def _open(
    source: Path | pa.Table,
    title: str,
    key_names: Sequence[str],
    parsing: ParseOptions,
    verbatim: bool,
    scratch: Path | None,
) -> Table:
    if not isinstance(source, Path) or is_columnar(source):
        stored = open_columnar(source, title, verbatim) if isinstance(source, Path) else LazyTable.of(source)
        return _table(stored, title, replace(parsing, decimal=parsing.decimal or "."), "typed columns")
    inner = Path(source.stem) if source.suffix.lower() in COMPRESSED_SUFFIXES else source
    if source.suffix.lower() in (".gpg", ".pgp", ".age"):
        raise encrypted(title)
    if inner.suffix.lower() in _OTHER_FORMATS:
        raise ColonnadeError(f"{title} is not a CSV, TSV, Parquet, Arrow, xlsx or ods file; save it as one")
    workbook = source.suffix.lower() in WORKBOOK_SUFFIXES

    def read() -> Delimited:
        return (
            Delimited(read_workbook(source, title, key_names, parsing), ",", skip_rows=parsing.skip_rows)
            if workbook
            else Delimited.of(read_text(source, title, parsing.encoding), scratch, parsing.skip_rows)
        )

    cells, decimal = (text := read()).cells(title, key_names, parsing, verbatim)
    parsing = replace(parsing, decimal=decimal)
    layout = "a spreadsheet" if workbook else f"text separated by {_SEPARATORS[text.separator]}"
    if parsing.decimal == ",":
        layout += ", with decimal commas"
    table = _table(LazyTable.of(cells), title, parsing, layout)
    again = None if verbatim else partial(_open, source, title, key_names, parsing, True, scratch)
    return replace(table, row_number=lambda row: read().row_number(row, table.rows), verbatim=again)


def _table(stored: LazyTable, title: str, parsing: ParseOptions, layout: str) -> Table:
    fields = [field for field in stored.schema if not _SAVED_INDEX.fullmatch(field.name)]
    stored_names = {tidy(field.name): field.name for field in fields}

    def load(names: Sequence[str]) -> list[pa.ChunkedArray]:
        with _reading(title):
            part = stored.select([stored_names[name] for name in names])
        return [_computable(part[stored_names[name]]) for name in names]

    names = [tidy(field.name) for field in fields if readable(field.type)]
    unreadable = [field.name for field in fields if not readable(field.type)]
    return Table(names, unreadable, stored.rows, replace(parsing, text=named(parsing.text, names)), load, layout=layout)


def _computable(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cast a column to a type that Arrow can compute with.

    For example, Arrow cannot yet take rows from the string views that hold Polars' categories.
    """
    if cells.type == pa.month_day_nano_interval():
        spans = cells.to_pylist()
        seconds = (
            each and (each.months * _DAYS_PER_MONTH + each.days) * 86_400 + each.nanoseconds / 1e9 for each in spans
        )
        milliseconds = pc.round(pc.multiply(pa.chunked_array([[*seconds]], pa.float64()), 1000))
        return milliseconds.cast(pa.int64(), safe=False).cast(pa.duration("ms"))
    if cells.type == pa.float16():
        return cells.cast(pa.float64())
    if pa.types.is_dictionary(cells.type) and pa.types.is_temporal(cells.type.value_type):
        return _computable(cells.cast(cells.type.value_type))
    if pa.types.is_dictionary(cells.type) and pa.types.is_string_view(cells.type.value_type):
        return cells.cast(pa.dictionary(cells.type.index_type, pa.large_string()))
    return cells


@contextmanager
def _reading(title: str) -> Iterator[None]:
    """Replace the libraries' errors with our own, since their messages may quote cells."""
    try:
        yield
    except FileNotFoundError:
        raise ColonnadeError(f"{title} does not exist; check its path") from None
    except PermissionError:
        raise ColonnadeError(f"{title} may not be read; check its permissions") from None
    except pa.ArrowNotImplementedError:
        raise ColonnadeError(
            f"{title} uses a type or a compression that Arrow cannot read, such as 128-bit integers; "
            "export it again with such columns as text, decimals or 64-bit numbers"
        ) from None
    except (OSError, pa.ArrowException) as error:
        if re.search(r"\b(encrypted (metadata|column)|decryption|decryptor)\b", str(error), re.IGNORECASE):
            raise encrypted(title) from None
        raise ColonnadeError(f"{title} is damaged, or not what its name says; export it again") from None
