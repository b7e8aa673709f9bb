"""Tells an operator in how many rows a request differs from what the site has answered, or may soon answer."""

from collections.abc import Mapping

import numpy as np

from site_agent.governance.entries import (
    QUALIFIER,
    Entries,
    Split,
    Values,
)
from site_agent.governance.row_sets import RowSets
from site_agent.governance.versions import Versions

SET_SIZES = "{:,} training, {:,} validation and {:,} test rows"
_MOST_NAMED = 10  # Changed columns in a request.


def compare_values(entries: Entries, values: Values, versions: Versions) -> str:
    requests = [each.subject for each in entries.pending if isinstance(each.subject, Values)]
    counts = {}
    for name, digest in values.digests.items():
        waiting = (each.digests.get(name, digest) for each in requests if each.population == values.population)
        others = {*entries.populations[values.population].allowed[name], *waiting} - {digest}
        changes = [versions.differing(digest, other) for other in others]
        counts[name] = min(-1 if rows is None else int(rows.sum()) for rows in changes)
    vague = {-1: "in an unknown number of rows", 0: "only beyond the seventh digit", 1: "in 1 row"}
    listed = [
        f"{name.partition(QUALIFIER)[0]!r} differs {vague.get(rows, f'in {rows:,} rows')}"
        for name, rows in sorted(counts.items(), key=lambda item: (item[1], item[0]))
    ]
    rest = f", and {len(listed) - _MOST_NAMED:,} more columns in at least as many" if listed[_MOST_NAMED:] else ""
    return (
        f"Against the nearest other version (allowed or pending), {', '.join(listed[:_MOST_NAMED])}{rest}. "
        "Where that is only a few, the two answers together can show those people."
    )


def compare_row_sets(entries: Entries, split: Split, known: Mapping[Split, RowSets]) -> str:
    if known.keys() != {*entries.splits}:
        return "They cannot be compared with the others, since a rows file in the state folder is lost or damaged."
    differences = {other: known[split].differences(sets) for other, sets in known.items() if other != split}
    # One set that differs by a person is enough to show them.
    other = min(differences, key=lambda each: min(filter(None, differences[each]), default=np.inf))
    kind = "allowed" if other in entries.allowed else "pending"
    rule = f"cutoff {other.cutoff}" if other.cutoff else f"holdout {other.holdout:g}"
    return (
        f"The nearest others ({kind}, {rule}) differ by {SET_SIZES.format(*differences[other])}. "
        "Where that is only a few, the two answers together can show those people."
    )
