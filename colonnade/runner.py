"""What a simulation and a deployment have in common."""

from abc import ABC, abstractmethod
from typing import Any, overload

from coordinator.jobs import Job, Prune, Rank, Run, Select, Train
from coordinator.results import RankResult, Result, RunResult, SelectResult, TrainResult


class Runner(ABC):
    @overload
    def submit(self, job: Run | Prune) -> RunResult: ...
    @overload
    def submit(self, job: Rank) -> RankResult: ...
    @overload
    def submit(self, job: Train) -> TrainResult: ...
    @overload
    def submit(self, job: Select) -> SelectResult: ...
    @overload
    def submit(self, job: Job) -> Result: ...
    def submit(self, job: Job) -> Result:
        """Run a job, and return its result."""
        return self._run(job)

    @abstractmethod
    def _run(self, job: Job) -> Any: ...
