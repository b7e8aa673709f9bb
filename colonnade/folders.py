"""Folders that appear whole or not at all, and never replace another."""

import itertools
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from protocol.errors import ColonnadeError


def check_free(folder: Path) -> None:
    """Fail now, rather than after a long job."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ColonnadeError(f"{folder} already exists, and nothing is overwritten; choose another --out")
    nearest = next(parent for parent in folder.absolute().parents if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ColonnadeError(f"{folder} cannot be written; choose another --out")


def first_free(folder: Path) -> Path:
    """`folder`, or else `folder`-2, and so on."""
    numbered = (folder.with_name(f"{folder.name}-{number}") for number in itertools.count(2))
    return next(path for path in itertools.chain([folder], numbered) if not path.exists())


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a draft, which takes the place of `folder` if the block succeeds."""
    check_free(folder)
    draft = folder.resolve().with_name(f".draft-{secrets.token_hex(4)}")
    draft.mkdir(parents=True)
    try:
        yield draft
        if folder.is_dir():  # Empty, and perhaps the folder that the user's shell is in.
            check_free(folder)
            for file in draft.iterdir():
                shutil.move(file, folder)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
