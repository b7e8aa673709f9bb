"""The models that pruning has fitted and validated so far, so that none is fitted twice."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Generic

from coordinator.family import AnyFit, ModelFamily
from coordinator.rows.features import Feature
from optimizer.evaluation.metrics import Metrics
from protocol import messages_pb2 as pb


@dataclass(frozen=True)
class Trial(Generic[AnyFit]):
    fit: AnyFit
    validation: Metrics


class Trials(Generic[AnyFit]):
    def __init__(self, family: ModelFamily[AnyFit]) -> None:
        self._family = family
        self._known: dict[tuple[frozenset[Feature], Hashable], Trial[AnyFit]] = {}

    def quick(self, sets: Sequence[Sequence[Feature]], like: AnyFit | None = None) -> list[Trial[AnyFit]]:
        """A trial of each set. The new ones are fitted quickly, together. See `ModelFamily.fit_quickly`."""
        settings = like.settings if like else self._family.default_settings
        keys = [(frozenset(features), settings) for features in sets]
        if new := {key: features for key, features in zip(keys, sets, strict=True) if key not in self._known}:
            self._validate(self._family.fit_quickly(list(new.values()), like))
        return [self._known[key] for key in keys]

    def plain_and_nonlinear(self, features: Sequence[Feature]) -> list[Trial[AnyFit]]:
        """Two trials, which are the same one if the features have no nonlinear terms worth trying."""
        return self.quick([features, self._family.with_nonlinear_terms(features)])

    def full(self, start: AnyFit) -> Trial[AnyFit]:
        """Tune a quick fit's model, and fit it in full."""
        return self._validate(self._family.fit([start.features], start))[0]

    def _validate(self, fits: Sequence[AnyFit]) -> list[Trial[AnyFit]]:
        trials = list(map(Trial, fits, self._family.evaluate(fits, pb.VALIDATION)))
        self._known.update({(frozenset(each.fit.features), each.fit.settings): each for each in trials})
        return trials
