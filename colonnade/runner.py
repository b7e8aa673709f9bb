"""What a simulation and a deployment have in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, overload

from colonnade.files import runs
from colonnade.predictions import Predictions, unseal
from coordinator.api.jobs import Job, Predict, Rank, Run, Select, Train
from coordinator.api.model import Model
from coordinator.api.results import RankResult, Result, RunResult, SealedScores, SelectResult, TrainResult
from protocol.crypto.handshake import Identity
from protocol.errors import ColonnadeError

Settings = ParamSpec("Settings")
Outcome = TypeVar("Outcome")


def _shortcut(
    job: Callable[Settings, Job], outcome: type[Outcome]
) -> Callable[Concatenate["Runner", Settings], Outcome]:
    """A method with the job's own keywords, so that they are written down once."""

    def method(self: "Runner", /, *arguments: Settings.args, **settings: Settings.kwargs) -> Any:
        return self.submit(job(*arguments, **settings))

    method.__doc__ = f"Submit a `{job.__name__}` with these settings, and return its `{outcome.__name__}`."
    return method


class Runner(ABC):
    def __init__(self, analyst: Identity, origin: runs.SiteFiles | runs.FederationFiles) -> None:
        self._analyst, self._origin = analyst, origin
        self._models: Path | None = None
        self._history: list[tuple[Job, Result]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    rank = _shortcut(Rank, RankResult)
    train = _shortcut(Train, TrainResult)
    run = _shortcut(Run, RunResult)
    select = _shortcut(Select, SelectResult)

    def predict(self, model: Model | RunResult) -> Predictions:
        """Score the rows that the sites offer for it."""
        return self.submit(Predict(model=(model.model if isinstance(model, RunResult) else model).name))

    @overload
    def submit(self, job: Run) -> RunResult: ...
    @overload
    def submit(self, job: Rank) -> RankResult: ...
    @overload
    def submit(self, job: Train) -> TrainResult: ...
    @overload
    def submit(self, job: Select) -> SelectResult: ...
    @overload
    def submit(self, job: Job) -> Result: ...
    @overload
    def submit(self, job: Predict) -> Predictions: ...
    def submit(self, job: Job | Predict) -> Any:
        """Run a job, and return its result."""
        return self._run(job)

    def save(self, result: Result, out: str | os.PathLike[str]) -> runs.RunFolder:
        """Write a new run folder, with the report and the review sheet if the result has a ranking."""
        if (job := next((job for job, each in self._history if each is result), None)) is None:
            raise ColonnadeError("this result did not come from these sites; save it with the object that returned it")
        runs.write(Path(out), run := runs.RunFolder(self._origin, job, result, Path(out)), self._models)
        return run

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _run(self, job: Job | Predict) -> Any: ...

    def _received(self, job: Job | Predict, result: Any) -> Any:
        if isinstance(result, SealedScores):
            return unseal(result, self._analyst)
        if isinstance(job, Job):
            self._history.append((job, result))
        return result
