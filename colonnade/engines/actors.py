"""The transport that gives each simulated site a process of its own, as a Ray actor."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from colonnade.engines.hosting import SimulatedSite
from colonnade.engines.quiet_ray import is_forked, quiet_ray, running_ray
from colonnade.engines.workers import working_nodes
from protocol.errors import ColonnadeError
from site_agent.governance.policy import Policy

_live_actors: dict[int, Mapping[str, Any]] = {}
"""Keeps the actors' handles alive in a forked child, where dropping one would kill the parent's actor."""


class RayTransport:
    def __init__(self, actors: Mapping[str, Any], analyst: bytes, workers: Mapping[str, int]) -> None:
        self.sites = list(actors)
        self._actors = actors
        roster = _gather({name: actor.public_key.remote() for name, actor in actors.items()})
        _gather({name: actor.enrol.remote(roster, analyst, workers[name]) for name, actor in actors.items()})

    def call(self, requests: Mapping[str, bytes]) -> Mapping[str, bytes]:
        running_ray()
        return _gather({name: self._actors[name].handle.remote(request) for name, request in requests.items()})


@contextmanager
def ray_transport(policies: Mapping[str, Policy], analyst: bytes) -> Iterator[RayTransport]:
    """Start a Ray actor for each site, and yield the transport to them.

    Importing this module has already compiled and cached the Numba kernels, so the actors only load them.
    """
    with quiet_ray(len(policies)):
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        # The sites stay here, where their models are stored. On a cluster, their workers take the other nodes.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        nodes = len(working_nodes())
        default_workers = nodes if nodes > 1 else 0
        workers = {name: policy.workers or default_workers for name, policy in policies.items()}
        site: Any = ray.remote(SimulatedSite).options(num_cpus=0, enable_task_events=False, scheduling_strategy=here)
        actors = {name: site.remote(name, policy) for name, policy in policies.items()}
        _live_actors[id(actors)] = actors
        try:
            yield RayTransport(actors, analyst, workers)
        finally:
            if not is_forked():
                del _live_actors[id(actors)]
                if ray.is_initialized():
                    for actor in actors.values():
                        ray.kill(actor)


def _gather(pending: Mapping[str, Any]) -> dict[str, Any]:
    import ray

    replies = {}
    for name, reply in pending.items():
        try:
            replies[name] = ray.get(reply)
        except ray.exceptions.RayError as error:
            raise ColonnadeError(
                f"site {name}: its process stopped ({type(error).__name__}); check that there is enough memory"
            ) from error
    return replies
