"""The analyst's main commands. Each turns its options into a job, submits it, and shows the result."""

import json
import shlex
import time
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

import colonnade
from colonnade import display
from colonnade.cli import options
from colonnade.cli.output import Output
from colonnade.cli.progress import progress_display
from colonnade.cli.submitting import given, submit
from colonnade.files import folders
from colonnade.files.runs import FederationFiles, SiteFiles
from coordinator.api.budget import Budget
from coordinator.api.jobs import Rank, Run, Select, Train


@click.command()
@options.out
@click.option("--table", type=click.Path(path_type=Path), metavar="FILE", help="Only write the data, as one CSV file.")
@options.engine
@options.as_json
def demo(out: Path | None, table: Path | None, engine: Any, as_json: bool) -> None:
    """Generate synthetic data for three sites, then rank, prune and select on it.

    Example: colonnade demo
    """
    from colonnade import demo

    if table:
        demo.write_table(table)
        click.echo(json.dumps({"table": str(table)}) if as_json else f"Wrote {display.printable(str(table))}.")
        return
    folder = out or folders.first_free(Path("colonnade-demo"))
    demo.write_files(folder)
    click.echo(f"Synthetic data for a bank, a phone company and a shop is in {folder}.\n", err=as_json)
    files = [str(folder / f"{site}.csv") for site in demo.SITES]
    sites = SiteFiles(files, engine=engine or "ray")
    catalog = str(folder / "catalog.csv")
    budget = Budget(colonnade.read_catalog(catalog), demo.CAPACITIES)
    submit(sites, Run(label=demo.LABEL, baseline=[demo.BASELINE], budget=budget), Output(as_json, folder / "run"))
    capacities = [word for name, most in demo.CAPACITIES.items() for word in ("--capacity", f"{name}={most:g}")]
    again = _run_command(files, demo.LABEL, "--baseline", demo.BASELINE, "--catalog", catalog, *capacities)
    click.echo(f"Edit the files, then run it again:\n  {again}", err=as_json)


@click.command()
@click.argument("table")
@click.option("--label", required=True, metavar="COLUMN", help="The column to predict. Every site gets a copy.")
@click.option("--sites", type=int, required=True, help="The number of site files to write.")
@click.option("--out", required=True, metavar="DIR", help="A new folder for the site files.")
@click.option("--id", metavar="COLUMN", help="The ID column, or several as A,B.  [default: id, or the row number]")
@options.reading
@options.policy
@options.as_json
def split(table: str, as_json: bool, **settings: Any) -> None:
    """Split a table's columns among several site files.

    Example: colonnade split loans.csv --label defaulted --sites 3 --out sites
    """
    files = [str(path) for path in colonnade.split(table, **settings)]
    passed_on = [word for name in ("id", "policy") if settings[name] for word in (f"--{name}", settings[name])]
    text = f"Wrote the site files. Next:\n  {_run_command(files, settings['label'], *passed_on)}"
    click.echo(json.dumps({"sites": files}) if as_json else text)


@click.command()
@options.sites
@options.ranking(Run.top)
@options.baseline
@options.splines
@options.fitting("1/n")
@options.budget
@options.out
@options.as_json
def run(out: Path | None, as_json: bool, detach: bool, **settings: Any) -> None:
    """Rank the features, and prune them to a small model.

    It writes a report and a review sheet. With --capacity, it also selects the best features that fit.

    Example: colonnade run --site bank.csv --site telecom.csv --label defaulted
    """
    budget, sites = _take_budget(settings), _take_sites(settings)
    job = Run(budget=budget, **given(settings))
    submit(sites, job, Output(as_json, out, Path("runs", time.strftime("%Y%m%d-%H%M%S"))), detach)


@click.command()
@options.sites
@options.ranking(Rank.top)
@click.option("--copies/--no-copies", default=None, help="List each feature's near-copies.  [default: with --out]")
@options.out
@options.as_json
def rank(out: Path | None, copies: bool | None, as_json: bool, detach: bool, **settings: Any) -> None:
    """Rank features by relevance and redundancy. With --out, it writes a sheet to review before `prune`.

    Example: colonnade rank --site bank.csv --site telecom.csv --label defaulted --top 10
    """
    sites = _take_sites(settings)
    submit(sites, Rank(copies=bool(out) if copies is None else copies, **settings), Output(as_json, out), detach)


@click.command()
@options.sites
@click.option(
    "--features",
    metavar="A,B,...",
    help="The model's features. Quote a name that contains a comma.  [default: every column]",
)
@click.option("--splines", is_flag=True, help="Give each numeric column spline terms, for non-linear effects.")
@click.option(
    "--path", default=0, metavar="N", help="Also fit a regularisation path of N values of --l1, in the same rounds."
)
@options.fitting("0")
@options.out
@options.as_json
def train(features: str | None, out: Path | None, as_json: bool, detach: bool, **settings: Any) -> None:
    """Fit one linear or logistic model across the sites.

    Example: colonnade train --site bank.csv --site telecom.csv --label defaulted --l2 0.01
    """
    names = None if features is None else options.names(features)
    submit(_take_sites(settings), Train(features=names, **given(settings)), Output(as_json, out), detach)


@click.command()
@options.budget
@options.questions
@options.chart
@options.sites
@options.measuring
@options.fitting("1/n")
@options.as_json
def select(chart: Path | None, as_json: bool, detach: bool, **settings: Any) -> None:
    """Pick the best set of features that fits the capacities, and answer what-if questions.

    With --label and the sites, gains that the catalog leaves blank are measured there, and no catalog is needed.

    Example: colonnade select --catalog catalog.csv --capacity disk=2TB --curve disk --chart disk.svg
    """
    budget, output = _take_budget(settings), Output(as_json, chart=chart)
    if budget is None:
        raise click.UsageError("give --capacity NAME=AMOUNT for each limit, with --catalog FILE or with the sites")
    if settings["files"] or settings["federation"] or settings["key"] or detach:
        submit(_take_sites(settings), Select(budget=budget, **given(settings)), output, detach)
        return
    output.check()
    with progress_display() as progress:
        progress("Selecting", 0, 0)
        selection = colonnade.select(budget)
    output.show(selection)


COMMANDS = demo, split, run, rank, train, select


def _take_sites(settings: dict[str, Any]) -> SiteFiles | FederationFiles:
    names = "files", "id", "engine", "policy", "federation", "key"
    files, id, engine, policy, federation, key = (settings.pop(name) for name in names)
    if not settings["label"] or bool(files) == bool(federation or key) or bool(federation) != bool(key):
        raise click.UsageError(
            "give --label COLUMN, and either --site FILE once for each site or --federation FILE and --key FILE"
        )
    if files:
        return SiteFiles(files, id or "id", engine or "ray", policy)
    if engine or isinstance(id, dict) or (policy and not click.get_current_context().params.get("catalog")):
        raise click.UsageError(
            "--engine, --policy and --id SITE=COLUMN are for simulations; a deployed site follows its own policy"
        )
    return FederationFiles(federation, key, id)


def _take_budget(settings: dict[str, Any]) -> Budget | None:
    asked = {field.name: settings.pop(field.name) for field in fields(Budget) if field.name in settings}
    if not any(asked.get(name) for name in ("capacities", "curve", "trade", "least")):
        if asked["catalog"] or asked["require"] or asked["exclude"]:
            raise click.UsageError("a selection needs a limit; give --capacity NAME=AMOUNT")
        return None
    catalog = asked.pop("catalog")
    return Budget(colonnade.read_catalog(catalog, settings["policy"]) if catalog else None, **asked)


def _run_command(files: Sequence[str], label: str, *more: str) -> str:
    sites = [word for file in files for word in ("--site", file)]
    return display.printable(shlex.join(["colonnade", "run", *sites, "--label", label, *more]))
