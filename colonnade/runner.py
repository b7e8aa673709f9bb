"""The methods that `Simulation` and `Deployment` share."""

import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, overload

from colonnade.files import runs
from colonnade.parameters import SHARED
from colonnade.predictions import Predictions, unseal
from coordinator.api.jobs import Job, Predict, Rank, Run, Select, Train
from coordinator.api.model import Model
from coordinator.api.results import RankResult, Result, RunResult, SealedScores, SelectResult, TrainResult
from coordinator.api.signatures import public, takes_settings_of
from protocol.crypto.handshake import Identity
from protocol.errors import ColonnadeError

Settings = ParamSpec("Settings")
Outcome = TypeVar("Outcome")


def _shortcut(
    job: Callable[Settings, Job], outcome: type[Outcome]
) -> Callable[Concatenate["Runner", Settings], Outcome]:
    """Make the method that builds and submits a `job`. Its parameters and their descriptions are the job's own."""

    def method(self: "Runner", /, *arguments: Settings.args, **settings: Settings.kwargs) -> Any:
        return self.submit(job(*arguments, **settings))

    summary = (inspect.getdoc(job) or "").partition("\n\nParameters")[0]
    method.__name__ = job.__name__.lower()
    method.__qualname__ = f"Runner.{method.__name__}"
    method.__annotations__ = {"return": outcome}
    method.__doc__ = f"{summary}\n\nReturns\n-------\n{outcome.__name__}\n    The result of the `{job.__name__}` job."
    return public(job)(takes_settings_of(job)(method))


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

    @public()
    def predict(self, model: Model | RunResult) -> Predictions:
        """Score the sites' rows with a stored model. A deployed site scores the table that its policy names.

        Parameters
        ----------
        model : Model or RunResult
            A trained model, or the result of a run, whose chosen model is used.

        Returns
        -------
        Predictions
            The ID and the score of each row.
        """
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
    @public(SHARED)
    def submit(self, job: Job | Predict) -> Any:
        """Run a job, wait for it to finish, and return its result."""
        return self._run(job)

    @public()
    def save(self, result: Result, out: str | os.PathLike[str]) -> runs.RunFolder:
        """Write a result to a new run folder. A result with a ranking also gets a report and a review sheet.

        Parameters
        ----------
        result : RankResult, TrainResult, RunResult or SelectResult
            A result that this object returned.
        out : path
            The folder to write. It must be new or empty.

        Returns
        -------
        RunFolder
            The folder, as `load` would open it.
        """
        if (job := next((job for job, each in self._history if each is result), None)) is None:
            raise ColonnadeError("this result did not come from these sites; save it with the object that returned it")
        runs.write(Path(out), run := runs.RunFolder(self._origin, job, result, Path(out)), self._models)
        return run

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _run(self, job: Job | Predict) -> Any: ...

    def _received(self, job: Job | Predict, result: Any) -> Any:
        """Decrypt the result of a prediction. Remember the job of any other result, which `save` needs."""
        if isinstance(result, SealedScores):
            return unseal(result, self._analyst)
        if isinstance(job, Job):
            self._history.append((job, result))
        return result
