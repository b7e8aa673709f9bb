"""A site operator's commands."""

import json
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

import colonnade
from colonnade import display
from colonnade.cli import options
from colonnade.cli.servers import as_a_server

if TYPE_CHECKING:
    from site_agent.governance.audit import Summary
    from site_agent.governance.entries import Pending

_policy = click.option("--policy", required=True, metavar="FILE", help="The site's policy file.")
_ROWS_ON_SCREEN = 40


@click.group()
def site() -> None:
    """Inspect a table, run a site, approve requests, and read its audit log.

    Example: colonnade site inspect bank.csv
    """


@site.command()
@options.member
@_policy
def serve(federation: str, key: str, policy: str) -> None:
    """Answer the coordinator's requests, within the policy. The site connects outwards, and opens no port.

    Example: colonnade site serve --federation federation.toml --key bank.key --policy policy.toml
    """
    with as_a_server():
        colonnade.Site(policy).serve(federation, key)


@site.command()
@click.argument("file", required=False)
@click.option("--id", metavar="A[,B]", help="The ID column, or several.  [default: id, or the policy's]")
@click.option("--label", metavar="COLUMN", help="Show how this column would be read as a label.")
@options.reading
@click.option("--policy", metavar="FILE", help="A deployed site's policy, which names the file, or a simulation's.")
@options.as_json
def inspect(file: str | None, as_json: bool, **settings: Any) -> None:
    """Show how each column of a table is read, and what would be offered. Nothing leaves this machine.

    Example: colonnade site inspect bank.csv --id customer --label defaulted
    """
    found = colonnade.inspect(file, **settings)
    rows = [[c.name, c.kind, f"{c.missing:,}", f"{c.distinct:,}", c.role, c.detail] for c in found.columns]
    lines = [
        f"{display.count(found.rows, 'row')} and {display.count(len(rows), 'column')}, read as {found.layout}",
        *display.table(["column", "read as", "missing", "distinct", "role", ""], rows, "<<>><<"),
        *(f"Problem: {problem}" for problem in found.problems),
    ]
    click.echo(json.dumps(asdict(found), indent=2) if as_json else "\n".join(map(display.printable, lines)))
    if found.problems:
        raise click.ClickException(f"a job would stop: {found.problems[0]}")


@site.command()
@_policy
@options.as_json
def pending(policy: str, as_json: bool) -> None:
    """Show the refused requests that you can approve.

    Example: colonnade site pending --policy policy.toml
    """
    requests = colonnade.Site(policy).pending()
    if as_json:
        click.echo(json.dumps({"pending": [*map(asdict, requests)]}, indent=2))
    elif requests:
        click.echo(f"{_requests(requests)}\n\nTo allow one: colonnade site approve NUMBER --policy FILE")
    else:
        click.echo("Nothing is pending.")


@site.command()
@click.argument("numbers", nargs=-1, type=int, required=True)
@_policy
def approve(numbers: tuple[int, ...], policy: str) -> None:
    """Allow requests that `site pending` shows. The site need not be restarted.

    Example: colonnade site approve 1 --policy policy.toml
    """
    click.echo(f"{_requests(colonnade.Site(policy).approve(numbers))}\n\nApproved. The analyst can run the job again.")


@site.command()
@_policy
@click.option(
    "--since",
    type=click.DateTime(),
    metavar="DATE",
    help="Show only replies from this date on, such as 2027-01-31, in UTC.",
)
@click.option("--job", metavar="NAME", help="Show only this job.")
@click.option("--analyst", metavar="NAME", help="Show only this analyst's jobs.")
@click.option(
    "--all", "whole", is_flag=True, help=f"Show every job and column, rather than the first {_ROWS_ON_SCREEN} of each."
)
@options.as_json
def audit(
    policy: str, since: datetime | None, job: str | None, analyst: str | None, whole: bool, as_json: bool
) -> None:
    """Summarise what has left the site: for whom, about which columns, and in what form.

    Example: colonnade site audit --policy policy.toml --since 2027-01-01
    """
    summary = colonnade.Site(policy).audit(since=since, job=job, analyst=analyst)
    if as_json:
        click.echo(json.dumps(asdict(summary), indent=2, default=sorted))
    else:
        click.echo("\n\n".join(map("\n".join, _audit_sections(summary, None if whole else _ROWS_ON_SCREEN))))


def _requests(requests: Iterable["Pending"]) -> str:
    return "\n\n".join(
        display.printable(f"{each.number}  {display.moment(each.time)} UTC, analyst {each.analyst}, job {each.job}")
        + "\n"
        + textwrap.indent(textwrap.fill(display.printable(each.request), 100), "   ")
        for each in requests
    )


def _audit_sections(summary: "Summary", most: int | None) -> Iterator[list[str]]:
    from site_agent.governance.audit import DISCLOSES, ROW_SETS

    def section(title: str, header: list[str], rows: list[list[str]], sides: str) -> list[str]:
        more = [f"  and {len(rows) - most:,} more; see them with --all"] if most and len(rows) > most else []
        return [title, *display.table(header, rows[:most], sides), *more]

    if summary.unreadable_lines:
        yield [f"Warning: {display.count(summary.unreadable_lines, 'line')} of the log could not be read."]
    if not summary.jobs:
        yield ["No reply is on record."]
        return
    jobs = [
        [name, ", ".join(sorted(t.analysts)), display.moment(t.first), f"{t.replies:,}", f"{t.bytes:,}"]
        for name, t in reversed(summary.jobs.items())
    ]
    yield section("Jobs, newest first", ["job", "analyst", "began (UTC)", "replies", "bytes"], jobs, "<<<>>")
    used = [
        [name, *(f"{t.rows.get(each, 0):,}" for each in ROW_SETS), ", ".join(t.sites)]
        for name, t in reversed(summary.jobs.items())
        if t.rows
    ]
    if used:
        yield section("This site's rows in each job", ["job", *ROW_SETS, "sites"], used, "<>>><")
    kinds = [[kind, f"{t.replies:,}", f"{t.bytes:,}", DISCLOSES.get(kind, "")] for kind, t in summary.kinds.items()]
    yield section("What left the site", ["kind", "replies", "bytes", "what it holds"], kinds, "<>><")
    columns = [
        [name, f"{len(t.jobs):,}", ", ".join(sorted(t.analysts)), " ".join(k for k in DISCLOSES if k in t.kinds)]
        for name, t in sorted(summary.columns.items(), key=lambda item: -len(item[1].kinds))
    ]
    yield section("Columns, most used first", ["column", "jobs", "analysts", "kinds"], columns, "<><<")
    if summary.refusals:
        refusals = [[display.moment(r.time), r.job, r.analyst, r.refusal] for r in reversed(summary.refusals)]
        yield section("Refusals, newest first", ["time (UTC)", "job", "analyst", "reason"], refusals, "<<<<")
