"""Trains one model on the features that the analyst names."""

from coordinator import design
from coordinator.align import Federation
from coordinator.fitting import Fitter, wants_logistic
from coordinator.jobs import Train
from coordinator.publishing import publish, standard_errors
from coordinator.results import TrainResult
from optimizer.penalty import Penalty


def train(federation: Federation, job: Train) -> TrainResult:
    offer = federation.features
    named = offer.offered if job.features is None else list(dict.fromkeys(map(offer.get, job.features)))
    survey = design.survey(federation, [*named, *(each.bends for each in named if job.splines and not each.form)])
    survey.check_usable()
    federation.note(*survey.notes(named))
    columns = design.build(federation, survey, survey.usable, wants_logistic(federation, job))
    fitter = Fitter(federation, columns, job)
    [fitted] = fitter.fit([(survey.usable, fitter.penalty_for(survey.usable))])
    scores = fitter.validate([fitted])
    return TrainResult(
        **vars(publish(federation, columns, fitted)),
        rounds=fitter.rounds,
        passes=fitter.passes,
        validation=scores[0] if scores else None,
        standard_errors=None if columns.logistic or fitted.penalty != Penalty() else standard_errors(columns, fitted),
        **vars(federation.summary),
    )
