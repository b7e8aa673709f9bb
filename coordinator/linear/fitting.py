"""Fits and scores models on subsets of one design, with the job's penalty or the one that validates best."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from coordinator.api.jobs import Fitting, Train
from coordinator.linear import passes
from coordinator.linear.design import Design
from coordinator.linear.rounds import Fitted, Rounds, Wanted
from coordinator.rows.alignment import Federation
from coordinator.rows.features import Feature
from optimizer.evaluation import metrics
from optimizer.linear.penalty import Penalty, ladder
from protocol import messages_pb2 as pb
from protocol.errors import ColonnadeError


def wants_logistic(federation: Federation, job: Fitting) -> bool:
    return federation.classes if job.loss is None else job.loss == "logistic"


class Fitter:
    """Unless the job sets l2, it is 0 for a model that the analyst names, and otherwise 1/n: never separable."""

    def __init__(self, federation: Federation, design: Design, job: Fitting) -> None:
        self._sites, self._alignment, self._design, self._job = federation.sites, federation.alignment, design, job
        self._effect = federation.clustering.effect

    @property
    def penalty(self) -> Penalty:
        """The job's, with the default in place of one that is yet to be chosen."""
        l1, l2 = (None if isinstance(each, str) else each for each in (self._job.l1, self._job.l2))
        usual = 0.0 if isinstance(self._job, Train) else 1 / self._alignment.training
        return Penalty(l1 or 0.0, usual if l2 is None else l2)

    def strongest_l1(self, features: Sequence[Feature]) -> float:
        """The least that zeroes every coefficient."""
        scales = [target.scale for target in self._design.targets]
        return float(abs(self._design.with_targets[self._design.columns_of(features)] * scales).max())

    def penalty_for(self, features: Sequence[Feature]) -> Penalty:
        """Where the job leaves it open, the one with the least loss on the validation rows."""
        design, job = self._design, self._job
        if "auto" not in (job.l1, job.l2) or not features:
            return self.penalty
        strongest = self.strongest_l1(features)
        weakest = (1 if design.logistic else 1e-3) / design.layout.rows
        options = ladder(self.penalty, strongest if job.l1 == "auto" else None, weakest if job.l2 == "auto" else None)
        scores = self.score(self.fit([(features, penalty) for penalty in options], rough=True), pb.VALIDATION)
        return options[int(np.argmin([metrics.loss_of(each) for each in scores]))]

    def fit(self, models: Sequence[Wanted], rough: bool = False, parent: Fitted | None = None) -> list[Fitted]:
        """`rough` fits are good for comparing: they stop once a step would add less than 1 to the log-likelihood.

        A `parent` has all the models' features, and gives them a start.
        """
        slack = 1 / self._alignment.training if rough else 0.0
        return Rounds(self._sites, self._design, models, self._job.max_rounds).run(slack, parent)

    def histograms(self, models: Sequence[Fitted], row_set: pb.RowSet) -> Iterator[list[metrics.Histogram]]:
        """For each model, one for each target."""
        self._sites.progress("Scoring", 0, 0)
        rows = self._alignment.test if row_set == pb.TEST else self._alignment.validation
        predictors = [predictor for model in models for predictor in model.predictors]
        found = passes.held_out(self._sites, self._design, predictors, row_set, rows)
        return (list(islice(found, len(model.predictors))) for model in models)

    def validate(self, models: Sequence[Fitted]) -> list[metrics.Metrics] | None:
        """None if there are no validation rows, or they hold only one class."""
        if not self._alignment.validation:
            return None
        scores = [each for each in map(metrics.over_targets, self.histograms(models, pb.VALIDATION)) if each]
        return [*map(self.reported, scores)] or None

    def reported(self, scores: metrics.Metrics) -> metrics.Metrics:
        """With an interval that allows for groups. Choices go without, since groups move rival models alike."""
        return metrics.widened(scores, self._effect)

    def score(self, models: Sequence[Fitted], row_set: pb.RowSet) -> list[metrics.Metrics]:
        return [self.metrics_of(each, row_set) for each in self.histograms(models, row_set)]

    def metrics_of(self, histograms: Sequence[metrics.Histogram], row_set: pb.RowSet) -> metrics.Metrics:
        if scores := metrics.over_targets(histograms):
            return scores
        raise ColonnadeError(
            f"the {pb.RowSet.Name(row_set).lower()} rows hold only one class of the label {self._job.label!r}, "
            f"so there is no AUC; {'move --cutoff' if self._job.date else 'raise --holdout'}, or add rows"
        )
