"""What a simulation and a deployment have in common."""

from abc import ABC, abstractmethod
from typing import Any, overload

from colonnade.predictions import Predictions, unseal
from coordinator.jobs import Job, Predict, Rank, Run, Select, Train
from coordinator.results import RankResult, Result, RunResult, SealedScores, SelectResult, TrainResult
from protocol.handshake import Identity


class Runner(ABC):
    _analyst: Identity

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
        return self._opened(self._run(job))

    def _opened(self, result: Any) -> Any:
        return unseal(result, self._analyst) if isinstance(result, SealedScores) else result

    @abstractmethod
    def _run(self, job: Job | Predict) -> Any: ...
