"""Shows how a site would read its table, and what it would offer.

The output is for the site's own operator, so it may include values.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from colonnade.files.sources import Id, Source, source_of
from colonnade.parameters import SHARED
from coordinator.api.signatures import public
from coordinator.api.tabular import Tabular
from coordinator.api.validation import as_names
from coordinator.api.wording import count, listed
from protocol.aggregates.id_forms import EMAILS, HINTS, PHONES
from protocol.errors import ColonnadeError
from protocol.host import settings
from protocol.patterns import matching
from site_agent.governance.policy import Policy, Rules
from site_agent.governance.policy_files import Settings, id_of, overridden, read_policy, simulation_keys, with_keys
from site_agent.linear.encoding import Encoding
from site_agent.reading.cells import Column, Text, holds_dates, holds_durations, is_missing
from site_agent.reading.id_formats import NOUNS
from site_agent.reading.table import NoKeyError, Table, open_table, stem_of
from site_agent.reading.words import named
from site_agent.rows.id_forms import form_of
from site_agent.rows.labels import Labels, labelled


@dataclass(frozen=True)
class Inspected:
    name: str
    kind: str
    """One of id, number, date, duration, text, nested and unclear."""
    missing: int
    distinct: int
    role: str
    """One of id, label, offered and withheld."""
    detail: str


@dataclass(frozen=True)
class Inspection(Tabular):
    TABLES = "columns", "problems"

    rows: int
    layout: str
    columns: Sequence[Inspected]
    problems: Sequence[str]
    """The errors that would stop a job."""


@public(SHARED)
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
    """Report how each column of a table is read, and whether it would be offered. Nothing leaves this machine.

    Parameters
    ----------
    id : str or list of str
        The ID column or columns. By default, those in a deployed site's policy, or else "id".
    label : str
        A column to read as a label. By default, the labels in a deployed site's policy.
    policy : path or dict
        A simulation's policy, or a deployed site's policy file. The latter also names the ID, the labels, the offered
        columns and the table, so `table` may be left out.

    Returns
    -------
    Inspection
        A row for each column, and the problems that would stop a job.
    """
    site_policy, label = _site_policy(table, id, policy), None if label is None else str(label)
    parsing = overridden(
        site_policy.parsing, as_names(header), encoding=encoding, skip_rows=skip_rows, date_format=date_format
    )
    problems: list[str] = []
    try:
        opened = open_table(site_policy.data, site_policy.id, "name the ID column with --id", parsing)
    except NoKeyError as error:
        # A missing ID is no problem in a table that has yet to be split.
        opened = open_table(site_policy.data, "", "", parsing)
        if id is not None or site_policy.state:
            problems.append(str(error))
    if opened.key(site_policy.id) is None and not problems:
        opened = replace(
            opened,
            layout=f"{opened.layout}. It has no {site_policy.id!r}: give --id, or let `split` number the rows",
        )
    labels = named([label], opened.names) if label else matching(site_policy.labels, opened.names)
    if label and not labels:
        problems.append(f"there is no column {label!r}; check --label")
    roles = dict.fromkeys(site_policy.offered(opened.names), "offered") | dict.fromkeys(labels, "label")
    roles |= dict.fromkeys(opened.key(site_policy.id) or (), "id")
    columns = []
    for name in opened.names:
        role = roles.get(name, "withheld")
        try:
            columns.append(
                _id(opened, name, site_policy) if role == "id" else _column(opened, name, role, site_policy.rules)
            )
        except ColonnadeError as error:
            columns.append(Inspected(name, "unclear", 0, 0, role, str(error)))
            if role != "withheld" and str(error) not in problems:
                problems.append(str(error))
    columns += [Inspected(name, "nested", 0, 0, "withheld", "lists, structs or bytes") for name in opened.unreadable]
    return Inspection(opened.rows, opened.layout, columns, problems)


def _site_policy(table: Source | None, id: Id | None, policy: Settings | None) -> Policy:
    source = None if table is None else source_of(table)
    if (
        policy
        and not isinstance(policy, Mapping)
        and "data" in settings.read_toml(Path(policy), f"the policy {policy}")
    ):
        site_policy = read_policy(policy)
    elif source is None:
        raise ColonnadeError("give a table to inspect, or a deployed site's policy with --policy")
    else:
        site = stem_of(source) if isinstance(source, Path) else ""
        site_policy = with_keys(Policy(source, "id", []), simulation_keys(policy, site))
    return replace(
        site_policy, data=site_policy.data if source is None else source, id=site_policy.id if id is None else id_of(id)
    )


def _id(table: Table, name: str, site_policy: Policy) -> Inspected:
    table.ids(site_policy.id)
    cells = table.keys(name)
    present = cells.filter(pc.not_equal(cells, ""))
    form = form_of(present, 1)
    lengths = " to ".join(map(str, dict.fromkeys([form.shortest, form.longest])))
    detail = ", ".join([f"length {lengths}", *(trait for trait in form.traits if trait not in HINTS)])
    if id_format := table.id_format(name):
        detail = f"read as {NOUNS[id_format]}" + (f", such as {present[0].as_py()}" if len(present) else "")
        if invalid := table.invalid_keys(name):
            row = pc.index(pc.and_(pc.equal(cells, ""), pc.not_equal(table.keys_as_written(name), "")), True).as_py()
            detail += f"; {count(invalid, 'invalid cell')}, the first in row {table.row_number(row)}"
    elif EMAILS in form.traits:
        detail += '; if these are e-mail addresses, set id_format = "email" in the policy'
    elif PHONES in form.traits:
        detail += '; if these are phone numbers, set id_format = "phone" and phone_region in the policy'
    return Inspected(name, "id", len(cells) - len(present), len(present.unique()), "id", detail)


def _column(table: Table, name: str, role: str, rules: Rules) -> Inspected:
    [column] = table.read([name])
    missing = is_missing(column)
    present = column[np.flatnonzero(~missing)]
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
        missing, distinct = ~known, len(np.unique(labels.values))
        remarks.append(f"{distinct} classes" if classes else "a number to predict")
    elif role == "offered":
        width = len(Encoding.fit(column, rules).terms)
        remarks.append(count(width, "model column") if width else "too constant or too varied for a model (min_count)")
    return Inspected(name, kind, int(missing.sum()), distinct, role, "; ".join(remarks))


def _range(present: Column, kind: str) -> str:
    if isinstance(present, Text):
        commonest = np.argsort(-np.bincount(present.codes), kind="stable")[: len(np.unique(present.codes))][:3]
        return "commonest " + listed([repr(name[:20]) for name in present.names.take(commonest).to_pylist()])
    ends = float(present.min()), float(present.max())
    if kind == "duration":
        return " to ".join(f"{24 * end:.6g}" for end in ends) + " hours"
    return " to ".join(str(np.datetime64(int(end // 1), "D")) if kind == "date" else f"{end:.10g}" for end in ends)
