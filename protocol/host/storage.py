"""State on disk, at a site or at the coordinator: private, written whole or not at all, and versioned."""

import json
import os
from collections.abc import Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from protocol.errors import ColonnadeError

FORMAT = 2

Document = TypeVar("Document")


class StateError(ColonnadeError):
    """For the operator alone, since it names a path."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def rebuild(kind: type[Document], plain: object) -> Document:
    """The inverse of `dataclasses.asdict` and a trip through JSON. Raises ValueError if `plain` does not fit."""
    return _adapter(cast(Hashable, kind)).validate_python(plain, extra="forbid")


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter  # Slow to import, and a simulation does without.

    return TypeAdapter(kind)


def encode(document: Any) -> bytes:
    """A dataclass as one line of JSON, with the format's version."""
    return json.dumps({"format": FORMAT, **vars(document)}, default=vars).encode() + b"\n"


def decode(data: bytes, kind: type[Document], source: Path) -> Document | None:
    """None if the data is damaged or incomplete. A newer format is an error.

    A kind whose fields have changed since an older format has an `upgrade` function, which edits the JSON's value.
    """
    try:
        plain = json.loads(data)
        if (written := plain.pop("format")) > FORMAT:
            raise StateError(f"{source} was written by a newer Colonnade; upgrade to open it")
        if written < FORMAT and (upgrade := getattr(kind, "upgrade", None)):
            upgrade(plain)
        document = rebuild(kind, plain)
        return document if _complete(document, plain) else None
    except (ValueError, LookupError, TypeError, AttributeError):
        return None


def _complete(document: Any, plain: Any) -> bool:
    """Whether every field came from the file. A default in its place would pass for a record that is lost."""
    if is_dataclass(document):
        document = {field.name: getattr(document, field.name) for field in fields(document)}
    if isinstance(document, dict):
        return all(key in plain and _complete(value, plain[key]) for key, value in document.items())
    return not isinstance(document, list | tuple) or all(map(_complete, document, plain))


def save(path: Path, document: Any) -> None:
    write(path, encode(document))


def load(path: Path, kind: type[Document]) -> Document:
    if (document := decode(path.read_bytes(), kind, path)) is None:
        raise StateError(f"{path} is damaged; restore it from a backup")
    return document


def write(path: Path, data: bytes) -> None:
    """After a crash, the file holds the old data or the new. Only one writer may work on it at a time."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with open(draft, "wb", opener=private) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def files_in(folder: str | Path) -> Iterator[Path]:
    """At any depth, links followed. Like Arrow, it passes over names such as .DS_Store and _SUCCESS."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if name[0] not in "._"]
        yield from (Path(parent, name) for name in names if name[0] not in "._")


def stamp(file: str | Path) -> str:
    """Changes with the file, or with any of `files_in` the folder. Empty if there is none."""
    marks = []
    for path in sorted(files_in(file)) or [Path(file)]:
        with suppress(OSError):  # A dangling link, which readers pass over too.
            status = path.stat()
            marks.append((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return repr(marks) if marks else ""


def private(path: str, flags: int) -> int:
    """An opener that creates files for their owner alone."""
    return os.open(path, flags, 0o600)


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Make a state folder if there is none, and keep any other server out of it."""
    from filelock import FileLock, Timeout

    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A moment's grace, for a predecessor that is still on its way out.
        held = FileLock(folder / "server.lock").acquire(timeout=2)
    except Timeout:
        raise ColonnadeError(f"another server is using the state folder {folder}; stop it first") from None
    except OSError as error:
        raise ColonnadeError(f"cannot write to the state folder {folder}: {error.strerror}") from None
    with held:
        yield
