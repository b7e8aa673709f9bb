"""Spreads a site's columns over actors on its own Ray cluster. Ray never spans two organisations."""

import random
from collections.abc import Callable, Sequence
from itertools import cycle, islice
from typing import Any

from colonnade.engines.quiet_ray import running_ray
from protocol.errors import ColonnadeError
from site_agent.ranking.shards import BinningPlan, Shard

_MAX_RETRIES = 10  # For one call, so that a column that crashes every worker cannot do so for ever.


class Worker:
    """A Ray actor that holds one shard. Every call carries the plan, so an actor that Ray restarts can answer too."""

    def __init__(self) -> None:
        self._cached: tuple[tuple[str, int], Shard] | None = None

    def release(self) -> None:
        self._cached = None

    def work(self, job: int, plan: BinningPlan, method: Callable[[Shard, Any], list[Any]], part: Any) -> Any:
        try:
            if self._cached is None or self._cached[0] != (plan.name, job):
                self._cached = (plan.name, job), Shard.for_worker(plan)
            return method(self._cached[1], part)
        except ColonnadeError as error:
            return error
        except Exception as error:  # Ray would log its text, which may quote a cell.
            return ColonnadeError(f"a worker could not answer ({type(error).__name__}); please report this")


def working_nodes() -> list[str]:
    """Return the live nodes that have CPUs, or all live nodes if none has.

    An operator gives a node no CPUs to keep it free of work, as is often done for a head node.
    """
    alive = [node for node in running_ray().nodes() if node["Alive"]]
    with_cpus = [node for node in alive if node["Resources"].get("CPU")]
    return [node["NodeID"] for node in with_cpus or alive]


def _start_workers(workers: int) -> list[Any]:
    """Start the workers on the nodes in turn. A worker whose node is lost restarts on another."""
    ray = running_ray()
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    nodes = working_nodes()
    random.shuffle(nodes)  # Otherwise every site with few workers would crowd the same nodes.
    # Ray puts an actor that asks for nothing on a random node, whatever its strategy. Hence the byte of memory.
    settings = {"num_cpus": 0, "memory": 1, "max_restarts": -1, "max_task_retries": _MAX_RETRIES}
    worker: Any = ray.remote(enable_task_events=False, **settings)(Worker)
    return [
        worker.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True)).remote()
        for node in islice(cycle(nodes), workers)
    ]


class RayWorkerPool:
    """A `WorkerPool` of Ray actors. They start at the first call, so Ray must be running by then."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._actors: list[Any] = []
        self._plan: BinningPlan | None = None
        self._shared: Any = None
        self._jobs = 0

    def call(
        self, plan: BinningPlan, method: Callable[[Shard, Any], list[Any]], work: Sequence[Any]
    ) -> list[list[Any]]:
        ray = running_ray()
        self._actors = self._actors or _start_workers(self.size)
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
