"""Turns one table into site files, to rehearse a federation on it."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from colonnade.folders import check_free, new_folder
from protocol.errors import ColonnadeError
from site_agent.numerals import numbers
from site_agent.policy import Rules
from site_agent.table import PARQUET_SUFFIXES, Table, open_table
from site_agent.words import words_of


def split(
    file: str | os.PathLike[str],
    *,
    label: str,
    sites: int,
    out: str | os.PathLike[str],
    id: str | None = None,
    policy: str | os.PathLike[str] | None = None,
) -> list[Path]:
    """Deal the columns out in turn, each site with the ID and the label. Parquet stays Parquet; the rest is CSV.

    Without `id`, the ID is the table's own `id` column if it has one, and otherwise the row number.
    """
    path, folder = Path(file), Path(out)
    check_free(folder)
    rules = Rules.read(policy)
    table = open_table(path, label, "check --label", rules.spelling)
    label_column, id_column = table.find(label) or label, table.find(id or "id")
    if id and id_column is None:
        raise ColonnadeError(f"{path.name} has no ID column {id!r}; check --id, or leave it out to number the rows")
    if id_column == label_column:
        raise ColonnadeError(f"column {label!r} cannot be both the ID and the label; change --id or --label")
    features = [name for name in table.names if name not in (id_column, label_column)]
    if not 1 <= sites <= len(features):
        raise ColonnadeError(f"{path.name} has {len(features)} features to deal out; set --sites from 1 to that")
    ids = table.ids(id_column) if id_column else np.arange(1, table.rows + 1)

    parquet = path.suffix.lower() in PARQUET_SUFFIXES
    names = [f"site{site + 1}.{'parquet' if parquet else 'csv'}" for site in range(sites)]
    with new_folder(folder) as draft:
        for site, name in enumerate(names):
            own = [label_column, *features[site::sites]]
            cells = table.load(own) if parquet else [_portable(table, column) for column in own]
            (pq.write_table if parquet else write_csv)(pa.table([ids, *cells], [id_column or "id", *own]), draft / name)
    return [folder / name for name in names]


def write_csv(table: pa.Table, path: Path) -> None:
    """Without quotes where no cell needs them, since people read and edit these files."""
    try:
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none"))
    except pa.ArrowInvalid:
        pyarrow.csv.write_csv(table, path)


def _portable(table: Table, name: str) -> pa.Array:
    """The cells as they are, but with decimal points: a few columns alone may not show what a comma means."""
    text = table.text(name)
    if table.spelling.decimal != "." and pc.any(pc.match_substring_regex(text, "[.,]")).as_py():
        values = numbers(name, words_of(text, table.spelling), table.spelling)
        return text if values is None or name in table.spelling.text else values
    return text
