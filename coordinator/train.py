"""Trains one model on the features that the analyst names."""

from coordinator.api.jobs import Train
from coordinator.api.results import TrainResult
from coordinator.family import AnyFit, ModelFamily


def train(family: ModelFamily[AnyFit], job: Train) -> TrainResult:
    offer = family.federation.features
    named = offer.offered if job.features is None else list(dict.fromkeys(map(offer.get, job.features)))
    [fit] = family.fit([family.prepare(named, job.splines)])
    details = family.training_details(fit)
    return TrainResult(**vars(family.publish(fit)), **vars(details), **vars(family.federation.summary))
