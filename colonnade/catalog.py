"""Reads a catalog: a table with one row for each way of having a feature."""

import math
import os
from pathlib import Path

from coordinator.jobs import Variant
from protocol.errors import ColonnadeError
from site_agent.cells import Text
from site_agent.policy import Rules
from site_agent.table import open_table
from site_agent.words import MISSING

_FIXED = ("feature", "variant", "gain", "required", "requires")
_TRUTH = dict.fromkeys(["1", "1.0", "1,0", "true", "yes", "y", "x"], True) | dict.fromkeys(
    ["", "0", "0.0", "0,0", "false", "no", "n"], False
)


def read_catalog(file: str | os.PathLike[str], policy: str | os.PathLike[str] | None = None) -> list[Variant]:
    """Every column of numbers besides the fixed ones is a resource. Other columns are remarks."""
    rules = Rules.read(policy)
    try:
        return _read(Path(file), rules)
    except ColonnadeError as error:
        raise ColonnadeError(f"catalog: {error}") from None


def _read(path: Path, rules: Rules) -> list[Variant]:
    table = open_table(path, "feature", "a catalog names its features there", rules.spelling)
    fixed = {role: table.find(role) for role in _FIXED}
    words = {role: table.text(name).to_pylist() if name else [""] * table.rows for role, name in fixed.items()}
    others = [name for name in table.names if name not in fixed.values() or name == fixed["gain"]]
    columns = dict(zip(others, table.read(others), strict=True))
    for name, column in columns.items():
        if isinstance(column, Text) and column.mostly_numbers and name != fixed["gain"]:
            raise ColonnadeError(f"column {name!r} has words among its numbers; write each cost as a number")
    amounts = {name: column.tolist() for name, column in columns.items() if not isinstance(column, Text)}
    gains = amounts.pop(fixed["gain"] or "", [math.nan] * table.rows)

    catalog = []
    for row, feature in enumerate(words["feature"]):
        required = _TRUTH.get(words["required"][row].casefold())
        if not feature:
            raise ColonnadeError(f"row {row + 1} below the header has no feature; name it, or remove the row")
        if required is None:
            raise ColonnadeError(f"'required' is {words['required'][row]!r} for {feature!r}; write yes or no")
        if math.isnan(gains[row]) and words["gain"][row].casefold() not in MISSING:
            raise ColonnadeError("the 'gain' column holds a word; write a number, or nothing to have it measured")
        catalog.append(
            Variant(
                feature,
                costs={name: costs[row] for name, costs in amounts.items() if not math.isnan(costs[row])},
                variant=words["variant"][row] or "full",
                gain=None if math.isnan(gains[row]) else gains[row],
                required=required,
                requires=[name.strip() for name in words["requires"][row].split(";") if name.strip()],
            )
        )
    return catalog
