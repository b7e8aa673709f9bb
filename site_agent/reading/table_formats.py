"""Recognises table formats such as Delta Lake, whose Parquet files still hold the rows that the table has deleted."""

import glob
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from protocol.errors import ColonnadeError
from protocol.host import storage

_LOGS = {
    "a Delta Lake table": "_delta_log",
    "an Iceberg table": "metadata/*.metadata.json*",
    "a Hudi table": ".hoodie",
    "a Paimon table": "snapshot/snapshot-[0-9]*",
    "a Spark streaming sink": "_spark_metadata",
}
_NAMES = {
    "a DuckLake table": re.compile(r"ducklake-[0-9a-f-]{36}.*\.parquet"),
    "a Hive ACID table": re.compile(r"(base|(delete_)?delta_\d{7})_\d{7}(_\w+)?"),
}


def check_plain_parquet(path: Path, title: str) -> None:
    """Refuse a file or folder that is such a table, is inside one, or contains one."""
    if found := next(_formats(path), None):
        raise ColonnadeError(
            f"{title} is part of {found}, whose Parquet files can hold deleted or outdated rows; "
            "export the table's current rows as plain Parquet to another folder"
        )


def _formats(path: Path) -> Iterator[str]:
    files = {file.resolve() for file in storage.files_in(path)} or {path.resolve(strict=True)}
    folders = sorted({folder for file in files for folder in file.parents})
    for kind, log in _LOGS.items():
        yield from (kind for folder in folders if glob.glob(log, root_dir=folder))  # noqa: PTH207 (Path's can raise)
    for kind, name in _NAMES.items():
        yield from (kind for each in (*folders, *files) if name.fullmatch(each.name))
    # Databricks overwrites a folder by listing the old files as removed, and deletes them later.
    for folder in {file.parent for file in files}:
        for commit in folder.glob("_committed_*"):
            with suppress(ValueError, LookupError, TypeError):
                if files & {folder / name for name in json.loads(commit.read_bytes())["removed"]}:
                    yield "a folder that Databricks has overwritten"
