"""The command line: options in, a job submitted, a result shown.

Heavy libraries are imported by the commands that need them, so that help and mistakes answer at once.
"""

import csv
import io
import json
import os
import shlex
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import colonnade
from colonnade import display, folders, options, runs
from colonnade.progress import progress_display
from colonnade.runs import SiteFiles
from coordinator.jobs import Budget, Job, Rank, Run, Select, Train
from coordinator.results import Result, Selection
from protocol.errors import ColonnadeError

_RANKS_ON_SCREEN = 30


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A mistake ends in one line on standard error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name need not fit the terminal's encoding.
    try:
        commands.main(arguments, "colonnade", standalone_mode=False)
        return
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.ClickException as error:
        message, status = error.format_message(), error.exit_code
    except (ColonnadeError, OSError) as error:
        message, status = str(error), 1
    except MemoryError:
        message, status = "the job does not fit in memory; use fewer columns or rows", 1
    except click.Abort:
        click.echo("Error: interrupted", err=True)
        os._exit(130)  # Everything is cleaned up by now, and a solver that is still running would abort the exit.
    click.echo(f"Error: {display.printable(message)}", err=True)
    sys.exit(status)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="colonnade")
def commands() -> None:
    """Rank, train on and select features that sit at several sites. No column leaves its site."""


@commands.command()
@options.out
@options.engine
@options.as_json
def demo(out: Path | None, engine: Any, as_json: bool) -> None:
    """Make up a three-site case, and run everything on it.

    Example: colonnade demo
    """
    from colonnade import demo

    folder = out or folders.first_free(Path("colonnade-demo"))
    demo.write_files(folder)
    click.echo(f"Synthetic data for a bank, a phone company and a shop is in {folder}.\n", err=as_json)
    sites = SiteFiles([str(folder / f"{site}.csv") for site in demo.SITES], engine=engine)
    catalog = str(folder / "catalog.csv")
    budget = Budget(colonnade.read_catalog(catalog), demo.CAPACITIES)
    _submit(sites, Run(label=demo.LABEL, budget=budget), folder / "run", as_json)
    capacities = [word for name, most in demo.CAPACITIES.items() for word in ("--capacity", f"{name}={most:g}")]
    again = _run_command(sites.files, demo.LABEL, "--catalog", catalog, *capacities)
    click.echo(f"Edit the files, then run it again:\n  {again}", err=as_json)


@commands.command()
@click.argument("table")
@click.option("--label", required=True, metavar="COLUMN", help="Every site gets a copy.")
@click.option("--sites", type=int, required=True, help="How many files to write.")
@click.option("--out", required=True, metavar="DIR", help="A new folder for them.")
@click.option("--id", metavar="COLUMN", help="By default, the table's id column or else the row number.")
@options.policy
@options.as_json
def split(table: str, as_json: bool, **settings: Any) -> None:
    """Deal a table's columns out to site files.

    Example: colonnade split loans.csv --label defaulted --sites 3 --out sites
    """
    files = [str(path) for path in colonnade.split(table, **settings)]
    passed_on = [word for name in ("id", "policy") if settings[name] for word in (f"--{name}", settings[name])]
    text = f"Wrote the site files. Next:\n  {_run_command(files, settings['label'], *passed_on)}"
    click.echo(json.dumps({"sites": files}) if as_json else text)


@commands.command()
@options.sites
@options.ranking(Run.top)
@options.fitting("1/n")
@options.budget
@options.out
@options.as_json
def run(out: Path | None, as_json: bool, **settings: Any) -> None:
    """Rank, train, prune and, given a catalog, select.

    Example: colonnade run --site bank.csv --site telecom.csv --label defaulted
    """
    budget, sites = _take_budget(settings), _take_sites(settings)
    job = Run(budget=budget, **_given(settings))
    _submit(sites, job, out or Path("runs", time.strftime("%Y%m%d-%H%M%S")), as_json, named=bool(out))


@commands.command()
@options.sites
@options.ranking(Rank.top)
@options.out
@options.as_json
def rank(out: Path | None, as_json: bool, **settings: Any) -> None:
    """Rank features by relevance less redundancy.

    Example: colonnade rank --site bank.csv --site telecom.csv --label defaulted --top 10
    """
    _submit(_take_sites(settings), Rank(**settings), out, as_json)


@commands.command()
@options.sites
@click.option("--features", metavar="A,B,...", help="By default, every column. Quote a name with a comma in it.")
@options.fitting("0")
@options.out
@options.as_json
def train(features: str | None, out: Path | None, as_json: bool, **settings: Any) -> None:
    """Fit one linear or logistic model across the sites.

    Example: colonnade train --site bank.csv --site telecom.csv --label defaulted --l2 0.01
    """
    cells = next(csv.reader(features.splitlines(), skipinitialspace=True), []) if features else []
    names = None if features is None else [name for name in cells if name.strip()]
    _submit(_take_sites(settings), Train(features=names, **_given(settings)), out, as_json)


@commands.command()
@click.argument("run_dir", type=click.Path(path_type=Path))
@options.fitting("as stored, or 1/n")
@click.option("--engine", type=click.Choice(["ray", "inline"]), help="By default, as stored.")
@options.out
@options.as_json
def prune(run_dir: Path, engine: Any, out: Path | None, as_json: bool, **settings: Any) -> None:
    """Find the smallest adequate model on a stored ranking.

    Example: colonnade prune runs/first
    """
    sites, job = runs.read_for_pruning(run_dir, **_given(settings))
    _submit(replace(sites, engine=engine or sites.engine), job, out or run_dir / "pruned", as_json, named=bool(out))


@commands.command()
@options.budget
@options.sites
@options.measuring
@options.as_json
def select(as_json: bool, **settings: Any) -> None:
    """Pick the best set of features that fits the capacities.

    With --site and --label, gains that the catalog leaves blank are measured at the sites.

    Example: colonnade select --catalog catalog.csv --capacity bytes=64 --capacity dollars=900
    """
    budget = _take_budget(settings)
    if budget is None:
        raise click.UsageError("give --catalog FILE, and --capacity NAME=AMOUNT for each limit")
    if settings["files"]:
        _submit(_take_sites(settings), Select(budget=budget, **settings), None, as_json)
        return
    with progress_display() as progress:
        progress("Selecting", 0, 0)
        selection = colonnade.select(budget)
    _show(selection, as_json)


def _take_sites(settings: dict[str, Any]) -> SiteFiles:
    if not settings["files"] or not settings["label"]:
        raise click.UsageError("give --site FILE once for each site, and --label COLUMN")
    return SiteFiles(*(settings.pop(name) for name in ("files", "id", "engine", "policy")))


def _take_budget(settings: dict[str, Any]) -> Budget | None:
    catalog, capacities, gap, limit = (settings.pop(name) for name in ("catalog", "capacities", "gap", "time_limit"))
    if bool(catalog) != bool(capacities):
        raise click.UsageError("--catalog FILE and --capacity NAME=AMOUNT go together; give both")
    return Budget(colonnade.read_catalog(catalog, settings["policy"]), capacities, gap, limit) if catalog else None


def _given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if value is not None}


def _submit(sites: SiteFiles, job: Job, folder: Path | None, as_json: bool, named: bool = True) -> None:
    """A folder that the user has not `named` gets a number if it is taken."""
    if folder:
        folders.check_free(folder if named else folders.first_free(folder))
    with progress_display() as progress, colonnade.Simulation(**vars(sites), progress=progress) as simulation:
        result = simulation.submit(job)
    try:
        _show(result, as_json, None if type(job) is Rank else _RANKS_ON_SCREEN)
    finally:  # A closed pipe must not cost the run folder.
        if folder:
            folder = folder if named else folders.first_free(folder)
            runs.write(folder, sites, job, result, display.render(result))
            click.echo(f"\nRun folder: {display.printable(str(folder))}", err=as_json)


def _show(result: Result | Selection, as_json: bool, ranks: int | None = None) -> None:
    click.echo(runs.to_json(result) if as_json else display.render(result, ranks).rstrip())


def _run_command(files: Sequence[str], label: str, *more: str) -> str:
    sites = [word for file in files for word in ("--site", file)]
    return display.printable(shlex.join(["colonnade", "run", *sites, "--label", label, *more]))
