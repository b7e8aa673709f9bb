"""Maps a job to its result."""

from dataclasses import replace
from typing import Any

from coordinator.api.jobs import Check, Fitting, Job, Predict, Rank, Run, Select, Train
from coordinator.api.progress import Progress
from coordinator.api.results import CheckResult, Result, RunResult, SealedScores, SelectResult
from coordinator.discovery.decision import decide
from coordinator.discovery.pruning import Pruner
from coordinator.family import ModelFamily
from coordinator.linear.family import LinearFamily
from coordinator.predict import predict
from coordinator.ranking.rank import measure_relevance, rank
from coordinator.ranking.tables import clustering
from coordinator.rows.alignment import align, try_out
from coordinator.rows.federation import Federation
from coordinator.selection.measuring import Selector
from coordinator.sites import JobContext, Sites, Transport
from coordinator.train import train
from protocol.host.cores import without_spinning


def execute(
    job: Job | Predict, transport: Transport, progress: Progress, context: JobContext | None = None
) -> Result | CheckResult | SealedScores:
    """Run one job, under a session key of its own."""
    with without_spinning():
        return _execute(job, Sites(transport, progress, context).among(job.only))


def _execute(job: Job | Predict, sites: Sites) -> Result | CheckResult | SealedScores:
    if isinstance(job, Predict):
        return predict(sites.of_model(job.model), job)
    if isinstance(job, Check):
        return try_out(sites, job)
    federation = _aligned(sites, job)
    match job:
        case Run():
            return _run(federation, job)
        case Rank():
            return rank(federation, job, measure_relevance(federation, job, federation.features.offered))
        case Train():
            return train(_family(federation, job), job)
        case Select():
            selection = Selector(federation, job, job.budget).select(_family(federation, job), {})
            return SelectResult(**vars(selection), **vars(federation.summary))
    raise TypeError(f"{type(job).__name__} is not a complete job")


def _aligned(sites: Sites, job: Job) -> Federation:
    """If the site with the column of groups lacks the label, their design effect takes one more step."""
    federation = align(sites, job)
    if job.group and (owner := federation.split_owner) is not None and owner not in federation.labelled:
        federation = replace(federation, clustering=clustering(federation, owner))
        federation.note_clustering(job.group, job.label)
    return federation


def _run(federation: Federation, job: Run) -> RunResult:
    selector = Selector(federation, job, job.budget) if job.budget else None
    relevance = measure_relevance(federation, job, federation.features.offered)
    # Pruning has the first claim on the policy's cap on model columns.
    pruned, signal = Pruner(_family(federation, job), job, rank(federation, job, relevance)).prune()
    result = RunResult(**vars(pruned), decision=decide(pruned, job.label, signal))
    if not selector:
        return result
    selector.leave_out({*result.drop, *(flag.feature for flag in result.flagged if flag.left_out)})
    return replace(result, selection=selector.select(_family(federation, job), relevance.values))


def _family(federation: Federation, job: Fitting) -> ModelFamily[Any]:
    """The one place that knows which model families there are."""
    return LinearFamily(federation, job)
