"""Maps a job to its result."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from coordinator import design, passes
from coordinator.align import Federation, align
from coordinator.features import Feature
from coordinator.jobs import Budget, Job, Prune, Pruning, Rank, Run, Select, Train
from coordinator.rank import measure_relevance, rank
from coordinator.results import CurvePoint, Ranked, RankResult, Result, RunResult, Selection, SelectResult, TrainResult
from coordinator.select import gains_wanted, select, with_measured_gains
from coordinator.sites import Progress, Sites, Transport
from coordinator.train import Fitter, wants_logistic
from optimizer import pruning
from optimizer.metrics import Metrics
from optimizer.penalty import Penalty
from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError


def execute(job: Job, transport: Transport, progress: Progress) -> Result:
    """Run one job, under a session key of its own."""
    federation = align(Sites(transport, progress), job)
    features = federation.features
    match job:
        case Run():
            relevance = measure_relevance(federation, job, features.offered)
            # Selection comes first, so that a mistake in the catalog shows before the long steps.
            selection = _select(federation, job.budget, relevance) if job.budget else None
            return _prune(federation, job, rank(federation, job, relevance), selection)
        case Rank():
            ranking = rank(federation, job, measure_relevance(federation, job, features.offered))
            return RankResult(ranking=ranking, **_context(federation))
        case Train():
            return _train(federation, job)
        case Prune():
            return _prune(federation, job, job.ranking, None)
        case Select():
            relevance = measure_relevance(federation, job, gains_wanted(job.budget, features))
            return SelectResult(**vars(_select(federation, job.budget, relevance)), **_context(federation))
    raise TypeError(f"{type(job).__name__} is not a complete job")


def _context(federation: Federation) -> dict[str, Any]:
    return {"rows": federation.alignment.training, "alignment": federation.alignment, "notes": federation.notes}


def _select(federation: Federation, budget: Budget, relevance: Mapping[Feature, int]) -> Selection:
    federation.sites.progress("Selecting", 0, 0)
    return select(with_measured_gains(budget, federation.features, relevance))


def _train(federation: Federation, job: Train) -> TrainResult:
    offer = federation.features
    features = offer.offered if job.features is None else list(dict.fromkeys(map(offer.get, job.features)))
    survey = design.survey(federation, features)
    federation.notes.extend(survey.notes(features))
    columns = design.build(federation, survey.widths, wants_logistic(federation, job))
    fitter = Fitter(federation, columns, Penalty(job.l1, job.l2 or 0.0), job.max_rounds)
    models = fitter.fit([features])
    held_out = federation.alignment.validation
    scores = passes.evaluate(federation.sites, columns, models, pb.VALIDATION, held_out) if held_out else None
    return TrainResult(
        **vars(fitter.describe(models[0])),
        rounds=fitter.rounds,
        passes=fitter.passes,
        validation=scores[0] if scores else None,
        **_context(federation),
    )


def _prune(federation: Federation, job: Pruning, ranking: Sequence[Ranked], selection: Selection | None) -> RunResult:
    """Fit the top k for a range of k, choose on the validation rows, and touch the test rows once."""
    ranked = [federation.features.get(entry.feature) for entry in ranking]
    survey = design.survey(federation, ranked)
    usable = [feature for feature in ranked if survey.widths[feature]]
    # If not even the first fits, the sites say why.
    fitting = max(1, sum(total <= survey.cap for total in accumulate(survey.widths[f] for f in usable)))
    considered = ranked if fitting == len(usable) else ranked[: ranked.index(usable[fitting])]
    federation.notes.extend(survey.notes(considered))
    if fitting < len(usable):
        federation.notes.append(
            f"Pruning stops at {fitting} features: the policy allows {survey.cap} model columns (rows_per_column)."
        )

    widths = {feature: survey.widths[feature] for feature in usable[:fitting]}
    columns = design.build(federation, widths, wants_logistic(federation, job))
    penalty = Penalty(job.l1, 1 / federation.alignment.training if job.l2 is None else job.l2)
    fitter = Fitter(federation, columns, penalty, job.max_rounds)
    sizes = pruning.sizes(fitting)
    models = fitter.fit([usable[:size] for size in sizes])

    def score(candidates: Sequence[Sequence[passes.Predictor]], row_set: pb.RowSet, rows: int) -> list[Metrics]:
        federation.sites.progress("Scoring", 0, 0)
        if scores := passes.evaluate(federation.sites, columns, candidates, row_set, rows):
            return scores
        raise ColonnadeError(
            f"the {pb.RowSet.Name(row_set).lower()} rows hold only one class of the label {job.label!r}, "
            "so there is no AUC; raise --holdout, or add rows"
        )

    curve = score(models, pb.VALIDATION, federation.alignment.validation)
    best = pruning.smallest_adequate(curve)
    return RunResult(
        ranking=ranking,
        curve=[CurvePoint(size, usable[size - 1].name, point) for size, point in zip(sizes, curve, strict=True)],
        chosen=[feature.name for feature in usable[: sizes[best]]],
        test=score([models[best]], pb.TEST, federation.alignment.test)[0],
        model=fitter.describe(models[best]),
        selection=selection,
        **_context(federation),
    )
