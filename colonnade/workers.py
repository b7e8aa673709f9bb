"""Spreads a site's columns over actors on its own Ray cluster. Ray never spans two organisations."""

from collections.abc import Callable, Sequence
from typing import Any

from colonnade.quiet_ray import running_ray
from protocol.errors import ColonnadeError
from site_agent.shards import Plan, Shard

_LOSSES = 10  # For one call. A column that brings every worker down must not do so for ever.


class Worker:
    """The plan comes with every call, so an actor that Ray has started afresh can answer it too."""

    def __init__(self) -> None:
        self._held: tuple[tuple[str, int], Shard] | None = None

    def work(self, job: int, plan: Plan, method: Callable[[Shard, Any], list[Any]], part: Any) -> Any:
        try:
            if self._held is None or self._held[0] != (plan.name, job):
                self._held = (plan.name, job), Shard.at_a_worker(plan)
            return method(self._held[1], part)
        except ColonnadeError as error:
            return error
        except Exception as error:  # Ray would log its text, which may quote a cell.
            return ColonnadeError(f"a worker could not answer ({type(error).__name__}); please report this")


class RayCrew:
    """Ray must be running by the first call."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._actors: list[Any] = []
        self._plan: Plan | None = None
        self._jobs = 0

    def call(self, plan: Plan, method: Callable[[Shard, Any], list[Any]], work: Sequence[Any]) -> list[list[Any]]:
        ray = running_ray()
        if not self._actors:
            settings = {"max_restarts": -1, "max_task_retries": _LOSSES, "scheduling_strategy": "SPREAD"}
            worker: Any = ray.remote(Worker).options(num_cpus=0, enable_task_events=False, **settings)
            self._actors = [worker.remote() for _ in range(self.size)]
        if plan is not self._plan:
            self._plan, self._shared, self._jobs = plan, ray.put(plan), self._jobs + 1
        busy = {
            k: self._actors[k].work.remote(self._jobs, self._shared, method, part)
            for k, part in enumerate(work)
            if part
        }
        try:
            answers = dict(zip(busy, ray.get(list(busy.values())), strict=True))
        except ray.exceptions.RayError as error:
            raise ColonnadeError(f"its workers keep stopping ({type(error).__name__}); check their memory") from None
        if errors := [answer for answer in answers.values() if isinstance(answer, ColonnadeError)]:
            raise errors[0]
        return [answers.get(k, []) for k in range(self.size)]
