"""Reads the small files that operators write, such as policies in TOML. `schema` validates what they contain."""

import tomllib
from pathlib import Path
from typing import Any

from protocol.errors import ColonnadeError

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
        raise ColonnadeError(f"{title} is not in UTF-8; save it in that encoding") from None
    except (ValueError, RecursionError) as error:
        raise ColonnadeError(f"{title} is not TOML: {error}") from None
