"""Submits a job to simulated or deployed sites."""

import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

import colonnade
from colonnade.cli import jobs
from colonnade.cli.output import Output
from colonnade.cli.progress import progress_display
from colonnade.files.runs import FederationFiles, RunFolder, SiteFiles
from coordinator.api.jobs import Job, Predict
from protocol.errors import ColonnadeError


def given(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options that the user gave, so that the job's own defaults apply to the rest."""
    return {name: value for name, value in settings.items() if value is not None}


def submit(sites: SiteFiles | FederationFiles, job: Job, output: Output, detach: bool = False) -> None:
    if detach:
        detach_job(sites, job, output.as_json, bool(output.named or output.chart))
        return
    output.check()
    with tempfile.TemporaryDirectory() as models:
        output.deliver(RunFolder(sites, job, run_job(sites, job, Path(models))), Path(models))


def detach_job(sites: SiteFiles | FederationFiles, job: Job | Predict, as_json: bool, with_outputs: bool) -> None:
    if isinstance(sites, SiteFiles) or with_outputs:
        raise click.UsageError("--detach needs --federation; give --out and --chart later, to `colonnade jobs fetch`")
    jobs.start_detached(sites, job, as_json)


def run_job(sites: SiteFiles | FederationFiles, job: Job | Predict, models: Path) -> Any:
    """Run a job, and return its result. `models` is the folder in which simulated sites store their models."""
    if isinstance(sites, FederationFiles):
        return jobs.run_and_wait(sites, job)
    if not sites.sites:
        raise ColonnadeError("the run's sites were tables in memory, so continue in Python, or give files with --site")
    with progress_display() as progress, ExitStack() as stack:
        files = sites.sites.values() if isinstance(sites.sites, Mapping) else sites.sites
        # Start Ray early so that imports overlap with it, unless the sites are likely to be refused at once.
        if sites.engine == "ray" and len(files) <= 16 and all(Path(file).exists() for file in files):
            from colonnade.engines.quiet_ray import quiet_ray

            progress("Starting the sites", 0, 0)
            stack.enter_context(quiet_ray(len(files), meanwhile=lambda: colonnade.Simulation))
        return stack.enter_context(colonnade.Simulation(**vars(sites), models=models, progress=progress)).submit(job)
