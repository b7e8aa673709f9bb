"""Stores the state of a site or the coordinator in files that are private, written atomically, and versioned."""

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
    """A problem with a state file. The message names a path, so only the operator may see it."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def rebuild(kind: type[Document], plain: object) -> Document:
    """Build a dataclass from its JSON value, which undoes `dataclasses.asdict`. Raise ValueError on a mismatch."""
    return _adapter(cast(Hashable, kind)).validate_python(plain, extra="forbid")


@cache
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter  # Slow to import, and a simulation does without.

    return TypeAdapter(kind)


def encode(document: Any) -> bytes:
    """Serialise a dataclass as one line of JSON, with the format's version."""
    return json.dumps({"format": FORMAT, **vars(document)}, default=vars).encode() + b"\n"


def decode(data: bytes, kind: type[Document], source: Path) -> Document | None:
    """Parse a stored document. Return None if it is damaged or incomplete, and raise if its format is newer.

    A dataclass whose fields have changed since an older format has an `upgrade` function, which edits the parsed JSON
    in place.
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
    """Check that every field came from the file. Otherwise a default value could hide the loss of a record."""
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
    """Replace a file atomically: after a crash, it holds the old data or the new. Allow only one writer at a time."""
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
    """Yield the files at any depth, following links. Like Arrow, skip names such as .DS_Store and _SUCCESS."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if name[0] not in "._"]
        yield from (Path(parent, name) for name in names if name[0] not in "._")


def stamp(file: str | Path) -> str:
    """Return a text that changes whenever the file does, or any file in the folder. It is empty if there is no file."""
    marks = []
    for path in sorted(files_in(file)) or [Path(file)]:
        with suppress(OSError):  # A dangling link, which readers pass over too.
            status = path.stat()
            marks.append((str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return repr(marks) if marks else ""


def private(path: str, flags: int) -> int:
    """An opener for `open`, which creates files that only their owner can read and write."""
    return os.open(path, flags, 0o600)


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Create a state folder if there is none, and lock it against other servers."""
    from filelock import FileLock, Timeout

    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Wait briefly, in case the previous server is still shutting down.
        held = FileLock(folder / "server.lock").acquire(timeout=2)
    except Timeout:
        raise ColonnadeError(f"another server is using the state folder {folder}; stop it first") from None
    except OSError as error:
        raise ColonnadeError(f"cannot write to the state folder {folder}: {error.strerror}") from None
    with held:
        yield
