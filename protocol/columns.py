"""How a message names a column: by its position among those that the site offers, and its form.

The form is 0 for the column as it is, the bits to keep of it, or `SPLINE`.
"""

import re

MAX_BITS = 16
SPLINE = 64
"""The terms of a spline, which a model holds beside the column itself."""

_SHIFT = 24
_QUANTISED = re.compile(r"(.+)@(\d{1,2})bits?", re.IGNORECASE | re.DOTALL)


def number_of(position: int, form: int) -> int:
    return position | form << _SHIFT


def parts_of(number: int) -> tuple[int, int]:
    return number % (1 << _SHIFT), number >> _SHIFT


def bits_of(number: int) -> int:
    """0 unless it is quantised."""
    return 0 if (form := number >> _SHIFT) == SPLINE else form


def line_of(number: int) -> int:
    """The column that a spline belongs to. Any other column is its own."""
    position, form = parts_of(number)
    return position if form == SPLINE else number


def spline_of(number: int) -> int:
    return number_of(number, SPLINE)


def name_of(name: str, bits: int) -> str:
    return f"{name}@{bits}bit" if bits else name


def parts_of_name(name: str) -> tuple[str, int]:
    found = _QUANTISED.fullmatch(name)
    return (found[1], int(found[2])) if found and 1 <= int(found[2]) <= MAX_BITS else (name, 0)
