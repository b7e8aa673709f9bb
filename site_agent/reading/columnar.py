"""Opens Parquet and Arrow files, whose columns are typed and can be read separately."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from protocol.errors import ColonnadeError
from protocol.host import storage
from site_agent.reading.table_formats import check_plain_parquet

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
ARROW_SUFFIXES = (".arrow", ".arrows", ".feather", ".ipc")
_INT96_UNIT = "us"  # Spark's timestamps are read as nanoseconds by default, which overflow after the year 2262.


@dataclass(frozen=True)
class LazyTable:
    """A table whose columns are loaded when `select` is called with their names."""

    schema: pa.Schema
    rows: int
    select: Callable[[list[str]], pa.Table]

    @classmethod
    def of(cls, table: pa.Table) -> "LazyTable":
        return cls(table.schema, len(table), table.select)


def is_columnar(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in (*PARQUET_SUFFIXES, *ARROW_SUFFIXES)


def open_columnar(path: Path, title: str, verbatim: bool) -> LazyTable:
    """Open a file or a folder, and check at each later read that it has not changed.

    Columns are read long after the IDs, so a change in between would match values to the wrong rows.
    """
    stamp = storage.stamp(path)
    stored = _open(path, title, verbatim)

    def select(names: list[str]) -> pa.Table:
        try:
            return stored.select(names)
        finally:
            if storage.stamp(path) != stamp:
                raise ColonnadeError(f"{title} changed while it was in use; run the job again")

    return replace(stored, select=select)


def _open(path: Path, title: str, verbatim: bool) -> LazyTable:
    if path.is_dir() or path.suffix.lower() in PARQUET_SUFFIXES:
        check_plain_parquet(path, title)
    if path.is_dir():
        return _partitioned(path, title)
    file = pa.OSFile(str(path))
    if path.suffix.lower() in PARQUET_SUFFIXES:
        about = pq.read_metadata(file)
        coded = [] if verbatim else _categories(about)
        parquet = pq.ParquetFile(
            file, metadata=about, read_dictionary=coded, pre_buffer=False, coerce_int96_timestamp_unit=_INT96_UNIT
        )
        return _with_index(LazyTable(parquet.schema_arrow, parquet.metadata.num_rows, parquet.read))
    if file.read_at(6, 0) != b"ARROW1":
        file.seek(0)
        return _with_index(LazyTable.of(pa.ipc.open_stream(file).read_all()))
    schema = pa.ipc.open_file(file).schema

    def read(fields: Iterable[int]) -> pa.Table:
        return pa.ipc.open_file(file, options=pa.ipc.IpcReadOptions(included_fields=sorted(fields))).read_all()

    rows = len(read(range(len(schema))[:1]))
    return _with_index(LazyTable(schema, rows, lambda names: read({*map(schema.get_field_index, names)})))


def _with_index(stored: LazyTable) -> LazyTable:
    """Restore a named pandas RangeIndex as a column. pandas saves it only in the file's metadata."""
    [index, *_] = (stored.schema.pandas_metadata or {}).get("index_columns") or [None]
    if not isinstance(index, dict) or index["name"] is None or (name := str(index["name"])) in stored.schema.names:
        return stored
    if len(values := np.arange(index["start"], index["stop"], index["step"])) != stored.rows:
        return stored

    def select(names: list[str]) -> pa.Table:
        return stored.select([each for each in names if each != name]).append_column(name, pa.array(values))

    return LazyTable(stored.schema.append(pa.field(name, pa.int64())), stored.rows, select)


def _categories(about: pq.FileMetaData) -> list[int]:
    """Return the positions of text columns with few distinct values, which are faster to read dictionary-encoded."""
    if not about.num_row_groups:
        return []
    text = (k for k in range(about.num_columns) if about.schema.column(k).logical_type.type == "STRING")
    chunks = ((k, about.row_group(0).column(k)) for k in text if "." not in about.schema.column(k).path)
    return [k for k, chunk in chunks if chunk.total_uncompressed_size < 2 * chunk.num_values]


def _partitioned(folder: Path, title: str) -> LazyTable:
    """Open a folder of Parquet files, whose column types may differ. Partition values, as in region=007, are text."""
    import pyarrow.dataset as ds

    parquet = ds.ParquetFileFormat(coerce_int96_timestamp_unit=_INT96_UNIT)
    found = ds.dataset(folder, format=parquet, partitioning=ds.partitioning(flavor="hive"), exclude_invalid_files=True)
    parts = [part.physical_schema for part in found.get_fragments()]
    files = (file for file in storage.files_in(folder) if file.suffix.lower() in PARQUET_SUFFIXES and file.is_file())
    if unread := {*map(str, files)} - {*found.files}:
        pq.read_metadata(min(unread))  # This raises an error that distinguishes an encrypted file from a damaged one.
        raise ColonnadeError(f"a Parquet file in {title} is damaged; export it again")
    if not parts:
        raise ColonnadeError(f"{title} is a folder without Parquet files; name a file, or a folder of them")
    try:
        inside = pa.unify_schemas(parts, promote_options="permissive")
    except pa.ArrowException:
        raise ColonnadeError(
            f"the files in {title} give one column different types; export them with the same types"
        ) from None
    own = set(inside.names)
    keys = pa.schema((name, pa.string()) for name in found.schema.names if name not in own)
    schema, hive = pa.schema([*inside, *keys]), ds.partitioning(keys, flavor="hive")
    whole = ds.dataset(sorted(found.files), schema, parquet, partitioning=hive, partition_base_dir=str(folder))
    return LazyTable(schema, whole.count_rows(), lambda names: whole.to_table({name: ds.field(name) for name in names}))
