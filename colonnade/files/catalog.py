"""Reads a catalog: a table with one row for each variant of each feature."""

import difflib
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from colonnade.files.sources import Source, source_of
from colonnade.parameters import SHARED
from coordinator.api.budget import Variant
from coordinator.api.signatures import public
from coordinator.selection.units import unit_named
from protocol.errors import ColonnadeError
from site_agent.governance.policy_files import Settings, parse_options
from site_agent.reading.numerals import ANY_NUMBER, numbers, without_units
from site_agent.reading.options import ParseOptions
from site_agent.reading.table import Table, open_table
from site_agent.reading.words import nullify_missing

_FIXED = ("feature", "variant", "gain", "required", "excluded", "requires", "quantise")
_WITH_UNIT = r"^(?P<number>.*\d)\s*(?P<unit>[\pL/]+)$"
_TRUTH = dict.fromkeys(["1", "1.0", "1,0", "true", "yes", "y", "x"], True) | dict.fromkeys(
    ["", "0", "0.0", "0,0", "false", "no", "n"], False
)


@public(SHARED)
def read_catalog(table: Source, policy: Settings | None = None) -> list[Variant]:
    """Read a catalog of features and their costs.

    The column `feature` is required, and `variant`, `gain`, `required`, `excluded`, `requires` and `quantise` are
    optional. Every other column of amounts is a resource. The remaining columns are remarks, and are ignored.

    Returns
    -------
    list of Variant
        One for each row, to pass to `Budget`.
    """
    parsing = parse_options(policy)
    try:
        return _read(source_of(table), parsing)
    except ColonnadeError as error:
        raise ColonnadeError(f"catalog: {error}") from None


def _read(source: Path | pa.Table, parsing: ParseOptions) -> list[Variant]:
    table = open_table(source, "feature", "a catalog names its features there", replace(parsing, skip_rows=None))
    fixed = {role: table.find(role) for role in _FIXED}
    fixed["quantise"] = fixed["quantise"] or table.find("quantize")
    words = {role: table.text(name).to_pylist() if name else [""] * table.rows for role, name in fixed.items()}
    absent = [role for role, name in fixed.items() if not name]
    for name in (name for name in table.names if name not in fixed.values()):
        # A misspelt fixed column would be read as a remark or a resource, and its condition silently lost.
        if close := difflib.get_close_matches(name.casefold().partition("(")[0].strip(), absent, 1, 0.85):
            raise ColonnadeError(
                f"column {name!r} is nearly {close[0]!r}; correct its name or, if it means something else, rename it"
            )
    if "" in words["feature"]:
        raise ColonnadeError(f"row {words['feature'].index('') + 1} has no feature; name it, or remove the row")

    def amounts(name: str | None) -> list[Any] | None:
        return _amounts(table, name, words["feature"], strict=name in fixed.values()) if name else None

    gains, bits = (amounts(fixed[role]) or [None] * table.rows for role in ("gain", "quantise"))
    costs = {name: found for name in table.names if name not in fixed.values() and (found := amounts(name))}
    required, excluded = (_truths(role, words[role], words["feature"]) for role in ("required", "excluded"))
    ends_with_totals = (
        table.rows > 2
        and words["feature"][-1].casefold() == "total"
        and bool(costs)
        and all(map(_adds_up, costs.values()))
    )
    return [
        Variant(
            feature,
            costs={name: column[row] for name, column in costs.items() if column[row] is not None},
            variant=words["variant"][row] or ("full" if bits[row] is None else f"{bits[row]:g}bit"),
            gain=gains[row],
            required=required[row],
            requires=[name.strip() for name in words["requires"][row].split(";") if name.strip()],
            excluded=excluded[row],
            quantise=int(bits[row]) if bits[row] and not bits[row] % 1 else bits[row],
        )
        for row, feature in enumerate(words["feature"][:-1] if ends_with_totals else words["feature"])
    ]


def _amounts(table: Table, name: str, features: list[str], strict: bool) -> list[Any] | None:
    """Return a column's amounts: numbers, text with a unit such as "1.5 GB", and None for a missing value.

    For a column of remarks, return None, or raise an error if `strict`.
    """
    cells = nullify_missing(table.text(name), table.parsing)
    parts = pc.extract_regex(cells, _WITH_UNIT)
    known = [] if strict else [unit for unit in parts.field("unit").unique().to_pylist() if unit and unit_named(unit)]
    has_unit = pc.is_in(parts.field("unit"), pa.array(known, cells.type))
    bare = pc.if_else(has_unit, parts.field("number"), cells)
    if (values := numbers(name, bare, table.parsing)) is not None and (strict or name not in table.parsing.text):
        units = pc.if_else(has_unit, parts.field("unit"), "").to_pylist()
        return [f"{value!r} {unit}" if unit else value for value, unit in zip(values.to_pylist(), units, strict=True)]
    fits = pc.match_substring_regex(without_units(bare), ANY_NUMBER)
    if not strict and (name in table.parsing.text or pc.mean(fits).as_py() < 0.5):
        return None
    if (row := pc.index(fits, False).as_py()) < 0:
        raise ColonnadeError(f"column {name!r} has both decimal points and decimal commas; use one kind")
    raise ColonnadeError(
        f"in row {row + 1}, {features[row]!r} has {cells[row].as_py()!r} under {name!r}, among numbers; "
        f"write a number{'' if strict else ', with or without a unit such as GB or ms'}"
    )


def _adds_up(costs: list[Any]) -> bool:
    """Whether the last cost could be the sum of the others, as in a row of totals."""
    plain = [cost or 0.0 for cost in costs if not isinstance(cost, str)]
    return costs[-1] is None or len(plain) < len(costs) or math.isclose(sum(plain[:-1]), plain[-1], rel_tol=1e-6)


def _truths(role: str, words: list[str], features: list[str]) -> list[bool]:
    for row, word in enumerate(words):
        if word.casefold() not in _TRUTH:
            raise ColonnadeError(f"in row {row + 1}, {features[row]!r} has {word!r} under {role!r}; write yes or no")
    return [_TRUTH[word.casefold()] for word in words]
