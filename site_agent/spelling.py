"""The keys of a policy that say how a file is read."""

from collections.abc import Sequence
from dataclasses import dataclass

from protocol.settings import SWITCH, WORDS, Kind


@dataclass(frozen=True)
class Spelling:
    """Settles what a file leaves ambiguous."""

    missing: Sequence[str] = ()
    """More words that mean a missing number."""
    text: Sequence[str] = ()
    """Columns that are text, whatever they look like."""
    decimal: str | None = None
    """The decimal mark: a point or a comma."""
    day_first: bool | None = None
    sole_sheet: bool = False
    """A workbook with the table on several tabs is refused."""
    header: Sequence[str] = ()
    """The column names of a text file that has none, or has unusable ones."""


SPELLING_KEYS: dict[str, Kind] = {
    "missing": WORDS,
    "text": WORDS,
    "decimal": ('"." or ","', lambda value: value in (".", ",")),
    "day_first": SWITCH,
    "header": WORDS,
}
