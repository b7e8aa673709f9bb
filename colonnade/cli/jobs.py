"""An analyst's jobs at a coordinator: following one, and listing, fetching and cancelling them."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import colonnade
from colonnade import display
from colonnade.cli import options
from colonnade.cli.output import Output, ScoreOutput
from colonnade.cli.progress import progress_display
from colonnade.files.runs import FederationFiles, RunFolder
from coordinator.api.jobs import Job, Predict
from coordinator.service.submissions import JobStatus


@click.group()
def jobs() -> None:
    """List, fetch and cancel your jobs at a coordinator.

    Example: colonnade jobs list --federation federation.toml --key risk.key
    """


@jobs.command("list")
@options.member
@options.as_json
def list_jobs(federation: str, key: str, as_json: bool) -> None:
    """Show your jobs, oldest first. The coordinator's key shows everyone's.

    Example: colonnade jobs list --federation federation.toml --key risk.key
    """
    with _connected(federation, key) as deployment:
        found = deployment.jobs()
    rows = [[j.name, j.analyst, display.moment(j.submitted), j.command, j.label, j.state, _detail(j)] for j in found]
    lines = display.table(["job", "analyst", "submitted (UTC)", "command", "label", "state", ""], rows, "<" * 7)
    text = "\n".join(lines) if found else "There are no jobs."
    click.echo(json.dumps({"jobs": [*map(asdict, found)]}, indent=2) if as_json else text)


@jobs.command()
@click.argument("name")
@options.member
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new folder for the results, or a new file for a prediction's scores.",
)
@options.chart
@options.as_json
def fetch(name: str, federation: str, key: str, out: Path | None, chart: Path | None, as_json: bool) -> None:
    """Wait for a job, and show its result.

    Example: colonnade jobs fetch 3fa9c1d2e0 --federation federation.toml --key risk.key --out runs/first
    """
    output = Output(as_json, out, chart=chart)
    output.check()
    with _connected(federation, key) as deployment:
        asked, result = deployment.collect(name)
    if isinstance(job := asked.content(), Predict):
        if chart:
            raise click.UsageError("--chart draws a selection, and this job has scores; use `predict --plot`")
        ScoreOutput(as_json, out, Path("predictions.csv")).deliver(result)
    else:
        output.deliver(RunFolder(FederationFiles(federation, key, asked.id), job, result))


@jobs.command()
@click.argument("name")
@options.member
@options.as_json
def cancel(name: str, federation: str, key: str, as_json: bool) -> None:
    """Stop a job that is queued or running.

    Example: colonnade jobs cancel 3fa9c1d2e0 --federation federation.toml --key risk.key
    """
    with _connected(federation, key) as deployment:
        status = deployment.cancel(name)
    text = f"Job {status.name} {'is cancelled' if status.state == 'cancelled' else 'had ended already'}."
    click.echo(json.dumps(asdict(status), indent=2) if as_json else text)


def start_detached(sites: FederationFiles, job: Job | Predict, as_json: bool) -> None:
    """Submit a job, and print its name without waiting for it."""
    with _connected(**vars(sites)) as deployment:
        name = deployment.start(job)
    click.echo(json.dumps({"job": name}) if as_json else name)
    click.echo(_how_to_return(sites, name), err=True)


def run_and_wait(sites: FederationFiles, job: Job | Predict) -> Any:
    """Submit a job and wait for its result. Ctrl-C stops the waiting, but not the job."""
    name = None
    try:
        with _connected(**vars(sites)) as deployment:
            name = deployment.start(job)
            # Unlike click.echo, print does not garble the progress bar.
            print(f"Submitted job {name}", file=sys.stderr)
            return deployment.fetch(name)
    except KeyboardInterrupt:
        if name:
            click.echo(_how_to_return(sites, name), err=True)
        raise


@contextmanager
def _connected(federation: str, key: str, id: str | None = None) -> Iterator["colonnade.Deployment"]:
    with progress_display() as progress, colonnade.Deployment(federation, key, id=id, progress=progress) as deployment:
        yield deployment


def _detail(job: JobStatus) -> str:
    return job.detail + (f": {job.done:,} of {job.total:,}" if job.total else "")


def _how_to_return(sites: FederationFiles, name: str) -> str:
    command = shlex.join(["colonnade", "jobs", "fetch", name, "--federation", sites.federation, "--key", sites.key])
    return (
        f"The job is still running. `jobs cancel` stops it, and this gets its result:\n  {display.printable(command)}"
    )
