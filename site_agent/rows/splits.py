"""Row sets that a column of groups or dates decides."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import numpy as np
import pyarrow.compute as pc

from protocol import messages_pb2 as pb
from protocol.aggregates import ids
from protocol.arrays import Floats, Indices
from protocol.errors import ColonnadeError
from site_agent.governance.row_sets import RowSets
from site_agent.reading.cells import Text, holds_dates
from site_agent.reading.table import Table


def split_by_column(sets: RowSets, table: Table, name: str, positions: Indices) -> tuple[RowSets, int]:
    """The sets, and how many rows lack a value. Such a row is a group of its own, or lies before the cutoff."""
    if sets.cutoff:
        values, first = _ordered(table, name, sets.cutoff)
        late, lacking = values[positions] >= first, np.isnan(values[positions])
        codes = np.where(late, np.where(sets.draws < 0.5, pb.TEST, pb.VALIDATION), pb.TRAINING).astype(np.uint8)
        return replace(sets, given=codes), int(lacking.sum())
    names = pc.utf8_lower(table.keys(name).take(positions))
    lacking = pc.equal(names, "").to_numpy(zero_copy_only=False)
    draws = np.where(lacking, sets.draws, ids.uniform("group", names))
    groups = np.unique(draws, return_inverse=True)[1]
    return replace(sets, given=RowSets(draws, sets.holdout).codes, groups=groups), int(lacking.sum())


def _ordered(table: Table, name: str, cutoff: str) -> tuple[Floats, float]:
    """A column of dates, or of numbers such as years, and the cutoff in the same unit."""
    [values] = table.read([name])
    if isinstance(values, Text):
        raise ColonnadeError(f"column {name!r} holds neither dates nor numbers; check --date, or use --group")
    dated = holds_dates(table.load([name])[0], table.parsing)
    if dated != (cutoff.count("-") == 2):
        kind = "dates, so --cutoff must be one, as in 2026-01-31" if dated else "numbers, so --cutoff must be one too"
        raise ColonnadeError(f"column {name!r} holds {kind}")
    return values, (date.fromisoformat(cutoff) - date(1970, 1, 1)).days if dated else float(cutoff)


def most_varied(table: Table, names: Sequence[str], positions: Indices) -> str:
    """The column with the most distinct values in these rows."""
    return max(names, key=lambda name: pc.count_distinct(table.keys(name).take(positions)).as_py())
