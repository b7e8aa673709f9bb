"""Finds the smallest adequate model on the top of a ranking."""

from collections.abc import Sequence
from itertools import accumulate

from coordinator import design, passes
from coordinator.align import Federation
from coordinator.features import Feature
from coordinator.fitting import Fitter, default_penalty, wants_logistic
from coordinator.jobs import Pruning
from coordinator.results import CurvePoint, Ranked, RunResult
from optimizer import pruning
from optimizer.metrics import Metrics
from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError


def prune(federation: Federation, job: Pruning, ranking: Sequence[Ranked]) -> RunResult:
    """Fit the top k for a range of k, choose on the validation rows, and touch the test rows once."""
    ranked = [federation.features.get(entry.feature) for entry in ranking]
    survey = design.survey(federation, ranked)
    survey.check_usable()
    usable = _within_cap(federation, survey, ranked)
    columns = design.build(federation, survey, usable, wants_logistic(federation, job))
    fitter = Fitter(federation, columns, default_penalty(federation, job), job.max_rounds)
    sizes = pruning.sizes(len(usable))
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
        selection=None,
        **vars(federation.summary),
    )


def _within_cap(federation: Federation, survey: design.Survey, ranked: Sequence[Feature]) -> list[Feature]:
    """The top features that the policy lets one model hold."""
    rule = f"the policy allows {survey.cap} model columns (rows_per_column)"
    too_wide = ", ".join(feature.name for feature in ranked if survey.widths[feature] > survey.cap)
    usable = [feature for feature in ranked if 0 < survey.widths[feature] <= survey.cap]
    if not usable:
        raise ColonnadeError(f"{rule}, and each feature needs more ({too_wide}); merge categories, or add rows")
    fitting = sum(total <= survey.cap for total in accumulate(survey.widths[feature] for feature in usable))
    considered = ranked if fitting == len(usable) else ranked[: ranked.index(usable[fitting])]
    federation.note(*survey.notes(considered))
    if too_wide:
        federation.note(f"Passed over, as {rule}: {too_wide}.")
    if fitting < len(usable):
        federation.note(f"Pruning stops at {fitting} features: {rule}.")
    return list(dict.fromkeys(usable[:fitting]))
