"""How a site would read its table, and what it would offer. This is for its operator alone, so it may show values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from colonnade.display.text import count, listed
from colonnade.files.sources import Id, Source, source_of
from coordinator.api.tabular import Tabular
from protocol.errors import ColonnadeError
from protocol.host import settings
from protocol.patterns import matching
from site_agent.governance.policy import Policy, Rules
from site_agent.governance.policy_files import Settings, id_of, overridden, read_policy, simulation_keys, with_keys
from site_agent.linear.encoding import Encoding
from site_agent.reading.cells import Column, Text, holds_dates, holds_durations, is_missing
from site_agent.reading.table import NoKeyError, Table, open_table, stem_of
from site_agent.reading.words import named
from site_agent.rows.id_forms import form_of
from site_agent.rows.labels import Labels, labelled


@dataclass(frozen=True)
class Inspected:
    name: str
    kind: str
    """id, number, date, duration, text, nested or unclear"""
    missing: int
    distinct: int
    role: str
    """id, label, offered or withheld"""
    detail: str


@dataclass(frozen=True)
class Inspection(Tabular):
    TABLES = "columns", "problems"

    rows: int
    layout: str
    columns: Sequence[Inspected]
    problems: Sequence[str]
    """What would stop a job."""


def inspect(
    table: Source | None = None,
    *,
    id: Id | None = None,
    label: str | int | None = None,
    header: Sequence[str] = (),
    encoding: str | None = None,
    skip_rows: int | None = None,
    date_format: str | None = None,
    policy: Settings | None = None,
) -> Inspection:
    """`policy` is a simulation's or a deployed site's. The latter names the table, the ID, the labels and the offer.

    `header`, `encoding`, `skip_rows` and `date_format` overrule the keys of the policy.
    """
    terms, label = _terms(table, id, policy), None if label is None else str(label)
    parsing = overridden(terms.parsing, header, encoding=encoding, skip_rows=skip_rows, date_format=date_format)
    try:
        opened, problems = open_table(terms.data, terms.id, "name the ID column with --id", parsing), list[str]()
    except NoKeyError as error:
        # A table that is yet to be split needs no ID.
        opened, problems = open_table(terms.data, "", "", parsing), [str(error)] * bool(id is not None or terms.state)
    if opened.key(terms.id) is None and not problems:
        opened = replace(
            opened,
            layout=f"{opened.layout}. It has no {terms.id!r}: give --id, or let `split` number the rows",
        )
    labels = named([label], opened.names) if label else matching(terms.labels, opened.names)
    if label and not labels:
        problems.append(f"there is no column {label!r}; check --label")
    roles = dict.fromkeys(terms.offered(opened.names), "offered") | dict.fromkeys(labels, "label")
    roles |= dict.fromkeys(opened.key(terms.id) or (), "id")
    columns = []
    for name in opened.names:
        role = roles.get(name, "withheld")
        try:
            columns.append(_id(opened, name, terms) if role == "id" else _column(opened, name, role, terms.rules))
        except ColonnadeError as error:
            columns.append(Inspected(name, "unclear", 0, 0, role, str(error)))
            problems += [str(error)] * (role != "withheld" and str(error) not in problems)
    columns += [Inspected(name, "nested", 0, 0, "withheld", "lists, structs or bytes") for name in opened.unreadable]
    return Inspection(opened.rows, opened.layout, columns, problems)


def _terms(table: Source | None, id: Id | None, policy: Settings | None) -> Policy:
    source = None if table is None else source_of(table)
    if (
        policy
        and not isinstance(policy, Mapping)
        and "data" in settings.read_toml(Path(policy), f"the policy {policy}")
    ):
        terms = read_policy(policy)
    elif source is None:
        raise ColonnadeError("name a table, or a deployed site's --policy")
    else:
        site = stem_of(source) if isinstance(source, Path) else ""
        terms = with_keys(Policy(source, "id", []), simulation_keys(policy, site))
    return replace(terms, data=terms.data if source is None else source, id=terms.id if id is None else id_of(id))


def _id(table: Table, name: str, terms: Policy) -> Inspected:
    table.ids(terms.id)
    cells = table.keys(name)
    present = cells.filter(pc.not_equal(cells, ""))
    form = form_of(present, 1)
    lengths = " to ".join(map(str, dict.fromkeys([form.shortest, form.longest])))
    detail = ", ".join([f"length {lengths}", *form.traits])
    return Inspected(name, "id", len(cells) - len(present), len(present.unique()), "id", detail)


def _column(table: Table, name: str, role: str, rules: Rules) -> Inspected:
    [column] = table.read([name])
    gaps = is_missing(column)
    present = column[np.flatnonzero(~gaps)]
    distinct = len(np.unique(present.codes if isinstance(present, Text) else present))
    dated = distinct and not isinstance(column, Text) and holds_dates(table.load([name])[0], table.parsing)
    kind = "text" if isinstance(column, Text) else "date" if dated else "number"
    kind = "duration" if dated and holds_durations(table.load([name])[0], table.parsing) else kind
    remarks = [_range(present, kind)] if distinct else []
    if isinstance(column, Text) and column.mostly_numbers:
        remarks.append("mostly numbers: if its words mean a missing number, list them under missing = [...]")
    if role == "label":
        cells = table.text(name)
        labels = Labels.parse(name, cells.filter(known := labelled(name, cells, table.parsing)), table.parsing)
        classes = labels.are_classes(name, np.arange(len(labels.values)), None)
        gaps, distinct = ~known, len(np.unique(labels.values))
        remarks.append(f"{distinct} classes" if classes else "a number to predict")
    elif role == "offered":
        width = len(Encoding.fit(column, rules).terms)
        remarks.append(count(width, "model column") if width else "too constant or too varied for a model (min_count)")
    return Inspected(name, kind, int(gaps.sum()), distinct, role, "; ".join(remarks))


def _range(present: Column, kind: str) -> str:
    if isinstance(present, Text):
        commonest = np.argsort(-np.bincount(present.codes), kind="stable")[: len(np.unique(present.codes))][:3]
        return "commonest " + listed([repr(name[:20]) for name in present.names.take(commonest).to_pylist()])
    ends = float(present.min()), float(present.max())
    if kind == "duration":
        return " to ".join(f"{24 * end:.6g}" for end in ends) + " hours"
    return " to ".join(str(np.datetime64(int(end // 1), "D")) if kind == "date" else f"{end:.10g}" for end in ends)
