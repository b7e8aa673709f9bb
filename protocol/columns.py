"""How a message names a column: by its position among those that the site offers, and the bits to keep of it."""

import re

MAX_BITS = 16
_SHIFT = 24
_QUANTISED = re.compile(r"(.+)@(\d{1,2})bits?", re.IGNORECASE | re.DOTALL)


def number_of(position: int, bits: int) -> int:
    """0 bits stands for the column as it is."""
    return position | bits << _SHIFT


def parts_of(number: int) -> tuple[int, int]:
    return number % (1 << _SHIFT), number >> _SHIFT


def name_of(name: str, bits: int) -> str:
    return f"{name}@{bits}bit" if bits else name


def parts_of_name(name: str) -> tuple[str, int]:
    found = _QUANTISED.fullmatch(name)
    return (found[1], int(found[2])) if found and 1 <= int(found[2]) <= MAX_BITS else (name, 0)
