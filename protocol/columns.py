"""Column numbers, by which messages refer to a site's columns.

A number combines the column's position among those that the site offers with its form. The form is 0 for the column as
it is, a number of bits for a quantised column, or `SPLINE`.
"""

import re

ABSENCE = "(absent)"
"""The name of the feature that marks the rows which a partner does not know. It comes after the offered columns."""

MAX_BITS = 16
SPLINE = 64
"""The form of a column's spline terms, which a model holds in addition to the column itself."""

_SHIFT = 24
_QUANTISED = re.compile(r"(.+)@(\d{1,2})bits?", re.IGNORECASE | re.DOTALL)


def number_of(position: int, form: int) -> int:
    return position | form << _SHIFT


def parts_of(number: int) -> tuple[int, int]:
    """Split a column number into its position and its form."""
    return number % (1 << _SHIFT), number >> _SHIFT


def bits_of(number: int) -> int:
    """Return the number of bits that the column is quantised to, or 0 if it is not quantised."""
    return 0 if (form := number >> _SHIFT) == SPLINE else form


def base_of(number: int) -> int:
    """Return the number of the column that these spline terms belong to. Any other number is returned unchanged."""
    position, form = parts_of(number)
    return position if form == SPLINE else number


def spline_of(number: int) -> int:
    return number_of(number, SPLINE)


def name_of(name: str, bits: int) -> str:
    return f"{name}@{bits}bit" if bits else name


def parts_of_name(name: str) -> tuple[str, int]:
    """Split a name such as "age@4bit" into the column's name and its bits, which are 0 for a plain name."""
    found = _QUANTISED.fullmatch(name)
    return (found[1], int(found[2])) if found and 1 <= int(found[2]) <= MAX_BITS else (name, 0)
