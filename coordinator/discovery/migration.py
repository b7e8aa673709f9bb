"""Reads results back from their JSON, as this release or an earlier one wrote it."""

from dataclasses import asdict
from typing import Any

from coordinator.api.jobs import Job, Predict
from coordinator.api.results import Pruned, RunResult
from coordinator.discovery.decision import decide
from protocol.host.storage import rebuild


def rebuild_result(kind: type[Any], plain: Any, job: Job | Predict) -> Any:
    """Raises ValueError if `plain` does not fit. A run of format 1 gets the decision that its report shows."""
    if kind is RunResult and isinstance(job, Job) and "decision" not in plain:
        pruned = rebuild(Pruned, {key: plain[key] for key in plain if key != "selection"})
        plain = plain | {"decision": asdict(decide(pruned, job.label, signal=None))}
    return rebuild(kind, plain)
