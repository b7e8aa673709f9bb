"""Creates folders and files atomically, and never overwrites an existing one."""

import itertools
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from protocol.errors import ColonnadeError


def check_free(folder: Path) -> None:
    """Check that `folder` can be created, so that a mistake is reported before a long job rather than after it."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ColonnadeError(f"{folder} already exists, and nothing is overwritten; choose another --out")
    nearest = next(parent for parent in folder.absolute().parents if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ColonnadeError(f"{folder} cannot be written; choose another --out")


def check_new_file(file: Path) -> None:
    if file.exists():
        raise ColonnadeError(f"{file} already exists, and nothing is overwritten; choose another --out")
    check_free(file)


def first_free(path: Path, suffix: str = "") -> Path:
    """Return `path` if it does not exist. Otherwise add -2, -3 and so on before its `suffix`."""
    numbered = (path.with_name(f"{path.name.removesuffix(suffix)}-{number}{suffix}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not each.exists())


@contextmanager
def new_file(file: Path) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `file` if the block succeeds."""
    check_new_file(file)
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".draft-{secrets.token_hex(4)}")
    try:
        yield draft
        check_new_file(file)
        draft.rename(file)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, which takes the place of `folder` if the block succeeds."""
    check_free(folder)
    draft = folder.resolve().with_name(f".draft-{secrets.token_hex(4)}")
    draft.mkdir(parents=True)
    try:
        yield draft
        if folder.is_dir():  # Fill an empty folder rather than replace it, since the user's shell may be in it.
            check_free(folder)
            for file in draft.iterdir():
                shutil.move(file, folder)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
