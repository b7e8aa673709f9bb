"""Spreads a site's columns over actors on its own Ray cluster. Ray never spans two organisations."""

import random
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import Any

from colonnade.engines.quiet_ray import running_ray
from protocol.errors import ColonnadeError
from site_agent.ranking.shards import Plan, Shard

_LOSSES = 10  # For one call. A column that brings every worker down must not do so for ever.


class Worker:
    """The plan comes with every call, so an actor that Ray has started afresh can answer it too."""

    def __init__(self) -> None:
        self._held: tuple[tuple[str, int], Shard] | None = None

    def release(self) -> None:
        self._held = None

    def work(self, job: int, plan: Plan, method: Callable[[Shard, Any], list[Any]], part: Any) -> Any:
        try:
            if self._held is None or self._held[0] != (plan.name, job):
                self._held = (plan.name, job), Shard.at_a_worker(plan)
            return method(self._held[1], part)
        except ColonnadeError as error:
            return error
        except Exception as error:  # Ray would log its text, which may quote a cell.
            return ColonnadeError(f"a worker could not answer ({type(error).__name__}); please report this")


def working_nodes() -> list[str]:
    """A node without CPUs is one that its operator keeps free of work, as a head node often is."""
    alive = [node for node in running_ray().nodes() if node["Alive"]]
    return [node["NodeID"] for node in [node for node in alive if node["Resources"].get("CPU")] or alive]


def _started(workers: int) -> list[Any]:
    """Deal the workers out to the nodes. One whose node is lost starts again on another."""
    ray = running_ray()
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    nodes = working_nodes()
    random.shuffle(nodes)  # Or every site with few workers would crowd the same nodes.
    # Ray puts an actor that asks for nothing on a random node, whatever its strategy. Hence the byte of memory.
    settings = {"num_cpus": 0, "memory": 1, "max_restarts": -1, "max_task_retries": _LOSSES}
    worker: Any = ray.remote(enable_task_events=False, **settings)(Worker)
    return [
        worker.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True)).remote()
        for node in islice(cycle(nodes), workers)
    ]


class RayWorkerPool:
    """Ray must be running by the first call."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._actors: list[Any] = []
        self._plan: Plan | None = None
        self._shared: Any = None
        self._jobs = 0

    def call(self, plan: Plan, method: Callable[[Shard, Any], list[Any]], work: Sequence[Any]) -> list[list[Any]]:
        ray = running_ray()
        self._actors = self._actors or _started(self.size)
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

    def release(self) -> None:
        self._plan = self._shared = None
        for actor in self._actors:
            actor.release.remote()
