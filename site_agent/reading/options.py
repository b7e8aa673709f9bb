"""The keys of a policy that say how a file is read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from protocol.host.settings import SWITCH, WORDS, Kind, check


@dataclass(frozen=True)
class ParseOptions:
    """Settles what a file leaves ambiguous."""

    missing: Sequence[str] = ()
    """More words, numbers or dates that stand for a missing value."""
    text: Sequence[str] = ()
    """Columns that are text, whatever they look like."""
    decimal: str | None = None
    """The decimal mark: a point or a comma."""
    day_first: bool | None = None
    sole_sheet: bool = False
    """A workbook with the table on several tabs is refused."""
    header: Sequence[str] = ()
    """The column names of a text file that has none, or has unusable ones."""
    encoding: str | None = None
    """Of a text file that is not in UTF-8."""
    skip_rows: int | None = None
    """The lines of a text file, or the rows of a sheet, above the table."""
    date_format: str | None = None
    """In the codes of `strptime`. It applies to each column whose cells fit it."""

    def overruled(self, **options: Any) -> "ParseOptions":
        """With those of a command's options that were given."""
        given = {key: value for key, value in options.items() if value not in (None, [], ())}
        check({key: given[key] for key in given.keys() - {"header"}}, "the options", PARSE_KEYS)
        return replace(self, **given)


def _is_encoding(value: Any) -> bool:
    try:
        return bool("a".encode(value))
    except (LookupError, TypeError, ValueError):
        return False


def _is_date_format(value: Any) -> bool:
    try:
        return datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(value), value).year == 2001
    except (TypeError, ValueError, re.error):
        return False


PARSE_KEYS: dict[str, Kind] = {
    "missing": WORDS,
    "text": WORDS,
    "decimal": ('"." or ","', lambda value: value in (".", ",")),
    "day_first": SWITCH,
    "header": WORDS,
    "encoding": ('the name of an encoding, such as "gbk" or "windows-1250"', _is_encoding),
    "skip_rows": ("a whole number, 0 or more", lambda value: type(value) is int and value >= 0),
    "date_format": ('a format with a year in it, such as "%d/%m/%Y"', _is_date_format),
}
