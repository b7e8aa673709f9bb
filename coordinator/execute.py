"""Maps a job to its result."""

from collections.abc import Mapping

from coordinator.align import Federation, align, try_out
from coordinator.features import Feature
from coordinator.jobs import Budget, Check, Job, Prune, Rank, Run, Select, Train
from coordinator.progress import Progress
from coordinator.prune import prune
from coordinator.rank import measure_relevance, rank
from coordinator.results import CheckResult, RankResult, Result, Selection, SelectResult
from coordinator.select import gains_wanted, select, with_measured_gains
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
            relevance = measure_relevance(federation, job, features.offered)
            # Selection comes first, so that a mistake in the catalog shows before the long steps.
            selection = _select(federation, job.budget, relevance) if job.budget else None
            return prune(federation, job, rank(federation, job, relevance), selection)
        case Rank():
            ranking = rank(federation, job, measure_relevance(federation, job, features.offered))
            return RankResult(ranking=ranking, **vars(federation.summary))
        case Train():
            return train(federation, job)
        case Prune():
            return prune(federation, job, job.ranking, None)
        case Select():
            relevance = measure_relevance(federation, job, gains_wanted(job.budget, features))
            return SelectResult(**vars(_select(federation, job.budget, relevance)), **vars(federation.summary))
    raise TypeError(f"{type(job).__name__} is not a complete job")


def _select(federation: Federation, budget: Budget, relevance: Mapping[Feature, int]) -> Selection:
    federation.sites.progress("Selecting", 0, 0)
    return federation.sites.errand.aside(select, with_measured_gains(budget, federation.features, relevance))
