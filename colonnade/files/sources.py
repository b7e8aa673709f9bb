"""Converts the tables that a caller passes, as paths or DataFrames, and names their sites."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import pyarrow as pa

from protocol.errors import ColonnadeError
from protocol.transport.roster import MAX_SITES
from site_agent.reading.table import stem_of


class Frame(Protocol):
    """A pandas or Polars DataFrame, an Arrow table, or anything else that Arrow can read."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Source = str | os.PathLike[str] | Frame
Sources = Sequence[Source] | Mapping[str, Source]
Id = str | int | Sequence[str | int]
"""The ID column, or the columns of a composite key."""


def source_of(table: Source, copy: bool = False) -> Path | pa.Table:
    """Return a table as a path or an Arrow table.

    Without `copy`, the result may share memory with a pandas DataFrame, and change when that is edited in place.
    """
    if isinstance(table, str | os.PathLike):
        return Path(table)
    if "pandas" in sys.modules and isinstance(table, sys.modules["pandas"].DataFrame):
        return _from_pandas(table.copy() if copy else table)
    if not hasattr(table, "__arrow_c_stream__"):
        raise ColonnadeError(f"a table must be a path, a DataFrame or an Arrow table, not {type(table).__name__}")
    try:
        return pa.table(table)
    except (pa.ArrowException, TypeError, ValueError):
        raise ColonnadeError(
            f"Arrow cannot read this {type(table).__name__} as a table; check its columns' types"
        ) from None


def by_site(sources: Sources) -> dict[str, Source]:
    """Return the tables by site name.

    In a list, a file's site is named after its stem, and any other after its position: site1, site2 and so on.
    """
    if not isinstance(sources, Mapping | Sequence) or isinstance(sources, str) or not 1 <= len(sources) <= MAX_SITES:
        raise ColonnadeError(
            f"a simulation takes a list or a dict of 1 to {MAX_SITES} tables; give --site once for each"
        )
    named: dict[str, Source] = {}
    for key, source in sources.items() if isinstance(sources, Mapping) else enumerate(sources, 1):
        is_file = isinstance(source, str | os.PathLike)
        name = str(key) if isinstance(sources, Mapping) else stem_of(Path(str(source))) if is_file else f"site{key}"
        if name != Path(name).name or name in ("", ".."):
            raise ColonnadeError(f"{name!r} cannot name a site; use a name that could be a file's")
        if name in named:
            raise ColonnadeError(f"two sites would be named {name}, after their files; rename one file")
        named[name] = source
    return named


def for_site(id: Id | Mapping[str, Id], site: str) -> Id:
    """Return a site's ID columns. In a mapping, the key "*" stands for every site that is not named."""
    return id.get(site, id.get("*", "id")) if isinstance(id, Mapping) else id


def _from_pandas(frame: Any) -> pa.Table:
    """Convert a DataFrame.

    A named index becomes a column. A column of mixed objects becomes text, which is then parsed like a column of a CSV
    file.
    """
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    names, columns = [*levels, *frame.columns], [frame.index.get_level_values(name).to_series() for name in levels]
    arrays = []
    for column in (*columns, *(frame.iloc[:, k] for k in range(frame.shape[1]))):
        kind = str(getattr(column.dtype, "categories", column).dtype)
        if kind.startswith("period"):
            column = column.dt.to_timestamp()
        try:
            arrays.append(_as_strings(column) if kind.startswith("interval") else pa.array(column, from_pandas=True))
        except (pa.ArrowException, OverflowError, TypeError):
            arrays.append(_as_strings(column))
    return pa.table(arrays, [*map(str, names)])


def _as_strings(column: Any) -> pa.Array:
    return pa.array(column.astype(object).map(str, na_action="ignore"), pa.string(), from_pandas=True)
