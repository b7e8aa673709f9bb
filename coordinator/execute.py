"""Maps a job to its result."""

from dataclasses import replace

from coordinator.align import align, try_out
from coordinator.jobs import Check, Job, Prune, Rank, Run, Select, Train
from coordinator.progress import Progress
from coordinator.prune import prune
from coordinator.rank import measure_relevance, rank
from coordinator.results import CheckResult, RankResult, Result, SelectResult
from coordinator.selection.measuring import Selector
from coordinator.sites import Errand, Sites, Transport
from coordinator.train import train


def execute(job: Job, transport: Transport, progress: Progress, errand: Errand | None = None) -> Result | CheckResult:
    """Run one job, under a session key of its own."""
    sites = Sites(transport, progress, errand)
    if isinstance(job, Check):
        return try_out(sites, job)
    federation = align(sites, job)
    features = federation.features
    match job:
        case Run():
            selector = Selector(federation, job, job.budget) if job.budget else None
            relevance = measure_relevance(federation, job, features.offered)
            # Pruning has the first claim on the policy's cap on model columns.
            result = prune(federation, job, rank(federation, job, relevance))
            return replace(result, selection=selector.select(relevance)) if selector else result
        case Rank():
            ranking = rank(federation, job, measure_relevance(federation, job, features.offered))
            return RankResult(ranking=ranking, **vars(federation.summary))
        case Train():
            return train(federation, job)
        case Prune():
            return prune(federation, job, job.ranking)
        case Select():
            return SelectResult(**vars(Selector(federation, job, job.budget).select({})), **vars(federation.summary))
    raise TypeError(f"{type(job).__name__} is not a complete job")
