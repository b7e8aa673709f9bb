"""Reads the TOML files that operators write. A key that is not known is refused, since a typo must not pass."""

import difflib
import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from protocol.errors import ColonnadeError

Kind = tuple[str, Callable[[Any], bool]]
"""What a value must be: in words, and as a test."""

COUNT: Kind = "a whole number, 1 or more", lambda value: type(value) is int and value >= 1
SWITCH: Kind = "true or false", lambda value: type(value) is bool
TEXT: Kind = "text in quotes", lambda value: type(value) is str and value.strip() != "" and "\0" not in value
WORDS: Kind = "a list of strings", lambda value: type(value) is list and all(type(word) is str for word in value)
SECTION: Kind = "a section in square brackets", lambda value: type(value) is dict

_MAX_BYTES = 16 << 20


def read_small(path: Path, title: str) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except OSError as error:
        raise ColonnadeError(f"cannot read {title}: {error.strerror}") from None
    if len(data) > _MAX_BYTES:
        raise ColonnadeError(f"{title} is above the limit of {_MAX_BYTES >> 20} MiB; check its path")
    return data


def read_toml(path: Path, title: str) -> dict[str, Any]:
    try:
        return tomllib.loads(read_small(path, title).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ColonnadeError(f"{title} is not in UTF-8; save it so") from None
    except (ValueError, RecursionError) as error:
        raise ColonnadeError(f"{title} is not TOML: {error}") from None


def check(settings: Mapping[str, Any], title: str, kinds: Mapping[str, Kind], required: Collection[str] = ()) -> None:
    for key, value in settings.items():
        if key not in kinds:
            close = difflib.get_close_matches(key.casefold(), kinds, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"use {', '.join(kinds)}"
            raise ColonnadeError(f"{title} has an unknown key {key!r}; {hint}")
        wanted, fits = kinds[key]
        if not fits(value):
            raise ColonnadeError(f"in {title}, {key} must be {wanted}")
    for key in required:
        if key not in settings:
            raise ColonnadeError(f"{title} lacks {key}; add it, as {kinds[key][0]}")
