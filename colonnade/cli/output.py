"""Where a result goes: to the screen, and perhaps to a run folder."""

from dataclasses import dataclass
from pathlib import Path

import click

from colonnade import display, folders, runs
from colonnade.runs import FederationFiles, SiteFiles
from coordinator.jobs import Job, Rank
from coordinator.results import CheckResult, Result, Selection

_RANKS_ON_SCREEN = 30


@dataclass(frozen=True)
class Output:
    as_json: bool
    named: Path | None = None
    """The folder that the user asked for."""
    default: Path | None = None
    """The folder otherwise, which gets a number if it is taken."""

    def check(self) -> None:
        if folder := self._folder():
            folders.check_free(folder)

    def show(self, result: Result | CheckResult | Selection, ranks: int | None = None) -> None:
        click.echo(runs.to_json(result) if self.as_json else display.render(result, ranks).rstrip())

    def deliver(self, sites: SiteFiles | FederationFiles, job: Job, result: Result | CheckResult) -> None:
        try:
            self.show(result, _RANKS_ON_SCREEN if type(job) is not Rank and self._folder() else None)
        finally:  # A closed pipe must not cost the run folder.
            if folder := self._folder():
                runs.write(folder, sites, job, result, display.render(result))
                click.echo(f"\nRun folder: {display.printable(str(folder))}", err=self.as_json)

    def _folder(self) -> Path | None:
        return self.named or (self.default and folders.first_free(self.default))
