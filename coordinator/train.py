"""Trains one model on the features that the analyst names."""

from coordinator import design, passes
from coordinator.align import Federation
from coordinator.fitting import Fitter, wants_logistic
from coordinator.jobs import Train
from coordinator.results import TrainResult
from optimizer.penalty import Penalty
from protocol import messages_pb2 as pb


def train(federation: Federation, job: Train) -> TrainResult:
    offer = federation.features
    features = offer.offered if job.features is None else list(dict.fromkeys(map(offer.get, job.features)))
    survey = design.survey(federation, features)
    survey.check_usable()
    federation.note(*survey.notes(features))
    columns = design.build(federation, survey, features, wants_logistic(federation, job))
    fitter = Fitter(federation, columns, Penalty(job.l1, job.l2 or 0.0), job.max_rounds)
    models = fitter.fit([features])
    held_out = federation.alignment.validation
    scores = passes.evaluate(federation.sites, columns, models, pb.VALIDATION, held_out) if held_out else None
    return TrainResult(
        **vars(fitter.describe(models[0])),
        rounds=fitter.rounds,
        passes=fitter.passes,
        validation=scores[0] if scores else None,
        **vars(federation.summary),
    )
