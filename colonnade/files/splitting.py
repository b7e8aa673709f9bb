"""Splits one table into site files, so that a federation can be simulated on it."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from colonnade.files.folders import check_free, new_folder
from colonnade.files.sources import Id, Source, source_of
from colonnade.parameters import SHARED
from coordinator.api.signatures import public
from coordinator.api.validation import as_names
from protocol.errors import ColonnadeError
from site_agent.governance.policy_files import Settings, id_of, overridden, parse_options
from site_agent.reading.cells import in_date_format
from site_agent.reading.columnar import is_columnar
from site_agent.reading.numerals import check_lists, numbers
from site_agent.reading.table import Table, open_table
from site_agent.reading.words import nullify_missing


@public(SHARED)
def split(
    table: Source,
    *,
    label: str | int,
    sites: int,
    out: str | os.PathLike[str],
    id: Id | None = None,
    header: Sequence[str] = (),
    encoding: str | None = None,
    skip_rows: int | None = None,
    date_format: str | None = None,
    policy: Settings | None = None,
) -> list[Path]:
    """Split a table's columns among site files, in round-robin order. Every file gets the ID and the label.

    A text file or a spreadsheet becomes CSV files. Any other table becomes Parquet files.

    Parameters
    ----------
    label : str
        The label column.
    sites : int
        The number of files to write.
    out : path
        The folder for them. It must be new or empty.
    id : str or list of str
        The ID column or columns. By default, the table's `id` column if it has one, and otherwise the row number.

    Returns
    -------
    list of Path
        The files that were written.
    """
    source, folder, parsing = source_of(table), Path(out), parse_options(policy)
    check_free(folder)
    label = str(label)
    parsing = overridden(parsing, as_names(header), encoding=encoding, skip_rows=skip_rows, date_format=date_format)
    whole = open_table(source, label, "check --label", parsing, verbatim=True)
    title = source.name if isinstance(source, Path) else "the table"
    label_column, key = whole.find(label) or label, whole.key("id" if id is None else id_of(id)) or []
    if id is not None and not key:
        raise ColonnadeError(f"{title} has no ID column {id_of(id)!r}; check --id, or leave it out to number the rows")
    if label_column in key:
        raise ColonnadeError(f"column {label!r} cannot be both the ID and the label; change --id or --label")
    features = [name for name in whole.names if name not in (*key, label_column)]
    if not 1 <= sites <= len(features):
        raise ColonnadeError(f"{title} has {len(features)} features to split; set --sites from 1 to that number")
    if key:
        whole = replace(whole, id=id_of(key))
        whole.ids(id_of(key))  # Report repeated IDs now, while there is only one file to correct.
    ids = {name: whole.keys(name) for name in key} or {"id": np.arange(1, whole.rows + 1)}

    typed = not isinstance(source, Path) or is_columnar(source)
    names = [f"site{site + 1}.{'parquet' if typed else 'csv'}" for site in range(sites)]
    with new_folder(folder) as draft:
        for site, name in enumerate(names):
            own = [label_column, *features[site::sites]]
            cells = [_portable(whole, column, typed) for column in own] if date_format or not typed else whole.load(own)
            (pq.write_table if typed else write_csv)(pa.table([*ids.values(), *cells], [*ids, *own]), draft / name)
    return [folder / name for name in names]


def write_csv(table: pa.Table, path: Path) -> None:
    """Write a CSV file, without quotes if no cell needs them, since people read and edit these files."""
    try:
        pyarrow.csv.write_csv(table, path, pyarrow.csv.WriteOptions(quoting_style="none", quoting_header="none"))
    except pa.ArrowInvalid:
        pyarrow.csv.write_csv(table, path)


def _portable(table: Table, name: str, typed: bool) -> pa.Array | pa.ChunkedArray:
    """Return a column with ISO dates and decimal points, so that reading it needs no parse options."""
    cells, parsing = table.load([name])[0] if typed else table.text(name), table.parsing
    if name in parsing.text:
        return cells
    if (days := in_date_format(name, table.load([name])[0], parsing)) is not None:
        return pc.round(pc.multiply(days, 86_400e3)).cast(pa.int64()).cast(pa.timestamp("ms"))
    if not typed and parsing.decimal != "." and pc.any(pc.match_substring_regex(cells, "[.,]")).as_py():
        check_lists(name, words := nullify_missing(cells, parsing), parsing)
        return cells if (values := numbers(name, words, parsing)) is None else values
    return cells
