"""Prints a result, and writes it to a run folder or a file of scores if one is wanted."""

import json
import os
import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from colonnade import display
from colonnade.files import folders, runs
from colonnade.files.runs import RunFolder
from coordinator.api.answers import Selection
from coordinator.api.jobs import Rank
from coordinator.api.results import CheckResult, RankResult, Result, RunResult
from protocol.errors import ColonnadeError

if TYPE_CHECKING:
    from colonnade.predictions import Predictions
    from colonnade.truth import Truth

_ROWS_ON_SCREEN = 30


@dataclass(frozen=True)
class Output:
    as_json: bool
    named: Path | None = None
    """The folder that the user asked for."""
    default: Path | None = None
    """The folder to use if the user named none. A number is added to its name if it already exists."""
    chart: Path | None = None

    def check(self) -> None:
        if folder := self._folder():
            folders.check_free(folder)
        _check_picture("--chart", self.chart)

    def show(self, result: Result | CheckResult | Selection, ranks: int | None = _ROWS_ON_SCREEN) -> None:
        click.echo(runs.to_json(result) if self.as_json else display.render(result, ranks).rstrip())
        if self.chart:
            from colonnade.display.chart import draw  # Matplotlib is slow to import.

            selection = result.selection if isinstance(result, RunResult) else result
            if not isinstance(selection, Selection):
                raise ColonnadeError("the job has no selection to draw; leave out --chart")
            draw(selection, self.chart)
            click.echo(f"\nChart: {display.printable(str(self.chart))}", err=self.as_json)

    def deliver(self, run: RunFolder, models: Path | None = None) -> None:
        try:
            self.show(run.result, None if type(run.job) is Rank else _ROWS_ON_SCREEN)
        finally:  # Write the run folder even if printing fails, as it does on a closed pipe.
            if folder := self._folder():
                runs.write(folder, run, models)
                click.echo("\n".join(map(display.printable, _next_steps(folder, run.result))), err=self.as_json)

    def _folder(self) -> Path | None:
        return self.named or (self.default and folders.first_free(self.default))


@dataclass(frozen=True)
class ScoreOutput:
    as_json: bool
    named: Path | None
    default: Path
    plot: Path | None = None
    truth: "Truth | None" = None
    join: Path | None = None
    """The analyst's table, whose way of writing the IDs the file of scores takes."""

    def check(self) -> None:
        if self.named and self.named.suffix.lower() not in (".csv", ".parquet"):
            raise ColonnadeError(f"--out must end in .csv or .parquet, but it is {self.named}")
        folders.check_new_file(self._file())
        _check_picture("--plot", self.plot)

    def deliver(self, predictions: "Predictions") -> None:
        self.check()
        (predictions.for_table(self.join) if self.join else predictions).write(file := self._file())
        compared = self.truth.compare(predictions) if self.truth else None
        if compared and self.plot:
            compared.draw(self.plot)
        summary = predictions.summary(len(compared.true), compared.metrics) if compared else predictions.summary()
        click.echo(
            json.dumps(asdict(summary) | {"file": str(file)}, indent=2) if self.as_json else display.scored(summary)
        )
        files = [f"Scores: {file}", *([f"Plot:   {self.plot}"] if self.plot else [])]
        click.echo("\n".join(map(display.printable, ["", *files])), err=self.as_json)

    def _file(self) -> Path:
        return self.named or folders.first_free(self.default, suffix=self.default.suffix)


def _check_picture(option: str, file: Path | None) -> None:
    if file and file.suffix.lower() not in (".svg", ".png", ".pdf"):
        raise ColonnadeError(f"{option} must end in .svg, .png or .pdf, but it is {file}")
    if file and (file.is_dir() or not os.access(file.parent, os.W_OK)):
        raise ColonnadeError(f"{file} cannot be written; choose another {option}")


def _next_steps(folder: Path, result: object) -> Iterator[str]:
    yield from ("", f"Run folder: {folder}")
    if isinstance(result, RankResult):
        yield f"Report:     {folder / runs.REPORT}"
    if isinstance(result, RankResult) and result.alignment.validation:
        command = shlex.join(["colonnade", "prune", str(folder)])
        yield f"To review:  mark keep or drop in its review.xlsx or review.csv, then run: {command}"
