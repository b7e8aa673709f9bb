"""Trains one model on the features that the analyst names."""

from dataclasses import replace
from typing import Any

import numpy as np

from coordinator.api.jobs import Train
from coordinator.api.results import PathPoint, TrainResult
from coordinator.linear import design
from coordinator.linear.fitting import Fitter, wants_logistic
from coordinator.linear.publishing import in_own_units, publish, standard_errors
from coordinator.rows.alignment import Federation
from optimizer.linear.penalty import Penalty


def train(federation: Federation, job: Train) -> TrainResult:
    offer = federation.features
    named = offer.offered if job.features is None else list(dict.fromkeys(map(offer.get, job.features)))
    survey = design.survey(federation, [*named, *(each.bends for each in named if job.splines and not each.form)])
    survey.check_usable()
    federation.note(*survey.notes(named))
    columns = design.build(federation, survey, survey.usable, wants_logistic(federation, job))
    fitter = Fitter(federation, columns, job)
    penalty = fitter.penalty_for(survey.usable)
    path = fitter.strongest_l1(survey.usable) * np.geomspace(1, 1e-3, job.path)
    models = fitter.fit([(survey.usable, replace(penalty, l1=l1)) for l1 in (penalty.l1, *path.tolist())])
    scores: list[Any] = fitter.validate(models) or [None] * len(models)
    fitted, *others = models
    exact = not columns.logistic and fitted.penalty == Penalty()
    if exact and job.group:
        federation.note(
            f"There are no standard errors: they would take the rows of one {job.group} as independent, "
            "and could be several times too small."
        )
    return TrainResult(
        **vars(publish(federation, columns, fitted)),
        rounds=fitted.rounds,
        passes=fitted.passes,
        validation=scores[0],
        path=[PathPoint(m.penalty.l1, *in_own_units(columns, m), s) for m, s in zip(others, scores[1:], strict=True)],
        standard_errors=standard_errors(columns, fitted) if exact and not job.group else None,
        **vars(federation.summary),
    )
