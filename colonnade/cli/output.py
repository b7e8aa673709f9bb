"""Where a result goes: to the screen, and perhaps to a run folder."""

import os
from dataclasses import dataclass
from pathlib import Path

import click

from colonnade import display, folders, runs
from colonnade.runs import FederationFiles, SiteFiles
from coordinator.jobs import Job, Rank
from coordinator.results import CheckResult, Result, RunResult
from coordinator.selection.answers import Selection
from protocol.errors import ColonnadeError

_ROWS_ON_SCREEN = 30


@dataclass(frozen=True)
class Output:
    as_json: bool
    named: Path | None = None
    """The folder that the user asked for."""
    default: Path | None = None
    """The folder otherwise, which gets a number if it is taken."""
    chart: Path | None = None

    def check(self) -> None:
        if folder := self._folder():
            folders.check_free(folder)
        if self.chart and self.chart.suffix.lower() not in (".svg", ".png", ".pdf"):
            raise ColonnadeError(f"--chart must end in .svg, .png or .pdf, unlike {self.chart}")
        if self.chart and (self.chart.is_dir() or not os.access(self.chart.parent, os.W_OK)):
            raise ColonnadeError(f"{self.chart} cannot be written; choose another --chart")

    def show(self, result: Result | CheckResult | Selection, ranks: int | None = _ROWS_ON_SCREEN) -> None:
        click.echo(runs.to_json(result) if self.as_json else display.render(result, ranks).rstrip())
        if self.chart:
            from colonnade.display.chart import draw  # Matplotlib is slow to import.

            selection = result.selection if isinstance(result, RunResult) else result
            if not isinstance(selection, Selection):
                raise ColonnadeError("the job has no selection to draw; leave out --chart")
            draw(selection, self.chart)
            click.echo(f"\nChart: {display.printable(str(self.chart))}", err=self.as_json)

    def deliver(self, sites: SiteFiles | FederationFiles, job: Job, result: Result | CheckResult) -> None:
        try:
            self.show(result, None if type(job) is Rank else _ROWS_ON_SCREEN)
        finally:  # A closed pipe must not cost the run folder.
            if folder := self._folder():
                runs.write(folder, sites, job, result, display.render(result))
                click.echo(f"\nRun folder: {display.printable(str(folder))}", err=self.as_json)

    def _folder(self) -> Path | None:
        return self.named or (self.default and folders.first_free(self.default))
