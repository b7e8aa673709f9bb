"""The parse options: the keys of a policy that say how a file is read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

IdFormat = Literal["email", "phone", "caseless"]


@dataclass(frozen=True)
class ParseOptions:
    """Settles what a file leaves ambiguous. An option that is None is detected from the file."""

    missing: Sequence[str] = ()
    """Extra words, numbers or dates that stand for a missing value."""
    text: Sequence[str] = ()
    """Columns that are read as text, even if they look like numbers or dates."""
    decimal: str | None = None
    """The decimal mark: a point or a comma."""
    day_first: bool | None = None
    sole_sheet: bool = False
    """Whether to refuse a workbook that has the table on several tabs."""
    header: Sequence[str] = ()
    """The column names, for a text file whose header is missing or unusable."""
    encoding: str | None = None
    """The encoding of a text file that is not in UTF-8."""
    skip_rows: int | None = None
    """The number of lines of a text file, or rows of a sheet, above the table."""
    date_format: str | None = None
    """A format in the codes of `strptime`. It applies to each column whose cells fit it."""
    id_format: IdFormat | Mapping[str, IdFormat] | None = None
    """What the IDs are or, by name, what some of a key's columns are. Without it, IDs are compared as written."""
    phone_region: str | None = None
    """The country of phone numbers that have no country code, as its two letters in ISO 3166."""
