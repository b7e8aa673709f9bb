"""Fits models by block coordinate descent, many in the same rounds."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import numpy as np

from coordinator import passes
from coordinator.align import Federation
from coordinator.design import Design
from coordinator.features import Feature
from coordinator.jobs import Fitting, Train
from coordinator.passes import Predictor
from coordinator.sites import in_lockstep
from optimizer import metrics
from optimizer.arrays import Floats, Indices
from optimizer.blocks import Step
from optimizer.descent import Fit, Quadratic, Status, least_squares
from optimizer.logistic import Pass, logistic
from optimizer.penalty import Penalty, ladder
from protocol import messages_pb2 as pb
from protocol import ring
from protocol.arrays import unpack
from protocol.errors import ColonnadeError

Problem = tuple[int, int]
"""A feature set's position, and a target's."""


def wants_logistic(federation: Federation, job: Fitting) -> bool:
    return federation.classes if job.loss is None else job.loss == "logistic"


@dataclass(frozen=True)
class Fitted:
    features: Sequence[Feature]
    penalty: Penalty
    predictors: Sequence[Predictor]
    """One for each target."""
    convergence: Sequence[float]
    """The worst target's distance from the optimality conditions, at each round or each pass."""


class Fitter:
    """Fits and scores models on subsets of one design.

    Unless the job sets l2, it is 0 for a model that the analyst names, and otherwise 1/n, which is never separable.
    """

    def __init__(self, federation: Federation, design: Design, job: Fitting) -> None:
        self._sites, self._alignment, self._design, self._job = federation.sites, federation.alignment, design, job
        self._columns: list[Indices] = []
        self._blocks: list[list[slice]] = []
        self._penalties: list[Penalty] = []
        self._traces: list[list[float]] = []
        self._slack = 0.0
        self._parent: Fitted | None = None
        self.rounds = self.passes = 0
        """Of the last call to `fit`."""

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

    def fit(
        self, models: Sequence[tuple[Sequence[Feature], Penalty]], rough: bool = False, parent: Fitted | None = None
    ) -> list[Fitted]:
        """`rough` fits are good for comparing: they stop once a step would add less than 1 to the log-likelihood.

        A `parent` has all the models' features, and gives them a start.
        """
        self._slack, self._parent = rough / self._alignment.training, parent
        self._columns = [self._design.columns_of(features) for features, _ in models]
        self._blocks = [self._design.blocks(columns) for columns in self._columns]
        self._penalties, self._traces = [penalty for _, penalty in models], [[] for _ in models]
        self.rounds = self.passes = 0
        targets = range(len(self._design.targets))
        gram = self._design.gram
        grams = (gram if len(each) == len(gram) else gram[np.ix_(each, each)] for each in self._columns)
        solvers = {(k, target): self._solver(k, target, gram) for k, gram in enumerate(grams) for target in targets}
        fits = in_lockstep(solvers, self._answer)
        self._trace({problem: fit.violation for problem, fit in fits.items() if fit.violation is not None})
        return [
            Fitted(
                *model, [Predictor(t, columns, fits[k, t].intercept, fits[k, t].coefficients) for t in targets], trace
            )
            for k, (model, columns, trace) in enumerate(zip(models, self._columns, self._traces, strict=True))
        ]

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
        return scores or None

    def score(self, models: Sequence[Fitted], row_set: pb.RowSet) -> list[metrics.Metrics]:
        return [self.metrics_of(each, row_set) for each in self.histograms(models, row_set)]

    def metrics_of(self, histograms: Sequence[metrics.Histogram], row_set: pb.RowSet) -> metrics.Metrics:
        if scores := metrics.over_targets(histograms):
            return scores
        raise ColonnadeError(
            f"the {pb.RowSet.Name(row_set).lower()} rows hold only one class of the label {self._job.label!r}, "
            f"so there is no AUC; {'move --cutoff' if self._job.date else 'raise --holdout'}, or add rows"
        )

    def _solver(self, feature_set: int, target: int, gram: Floats) -> Generator[Step | Pass, Any, Fit]:
        design, penalty = self._design, self._penalties[feature_set]
        with_target, blocks = design.with_targets[self._columns[feature_set], target], self._blocks[feature_set]
        share = design.targets[target].mean
        if not len(gram):
            return Fit(np.log(share / (1 - share)) if design.logistic else 0.0, with_target, Status.CONVERGED)
        if design.logistic:
            start = (
                self._inherited(self._parent.predictors[target], self._columns[feature_set], gram)
                if self._parent
                else None
            )
            fit = yield from logistic(gram, with_target, share, penalty, blocks, start, self._slack)
        else:
            # The target is standardised too, which divides the coefficients, and so l1, by its scale.
            scaled = Penalty(penalty.l1 / design.targets[target].scale, penalty.l2)
            accuracy = max(ring.worst_error(design.layout.rows), 1e-8)
            fit = yield from least_squares(Quadratic(gram, with_target, scaled), blocks, accuracy)
        if fit.status is Status.SEPARABLE:
            raise ColonnadeError(
                "the classes are separable, so without a penalty the coefficients grow for ever; "
                f"add one, such as --l2 {1 / design.layout.rows:.2g}"
            )
        if fit.status is Status.UNFINISHED:
            raise ColonnadeError("the fit did not converge, as the classes are nearly separable; raise --l2")
        return fit

    def _inherited(self, parent: Predictor, columns: Indices, gram: Floats) -> Floats:
        """The point whose scores are nearest to the parent's."""
        kept = np.isin(parent.columns, columns)
        lost = self._design.gram[np.ix_(columns, parent.columns[~kept])] @ parent.coefficients[~kept]
        ridged = gram + np.eye(len(gram)) / self._alignment.training
        return np.append(parent.intercept, parent.coefficients[kept] + np.linalg.solve(ridged, lost))

    def _answer(self, questions: Mapping[Problem, Step | Pass]) -> Mapping[Problem, Any]:
        """Block rounds are cheap, so they go first, and the passes over the rows wait for one another."""
        self._sites.progress("Fitting", self.rounds, 0)
        if steps := {problem: step for problem, step in questions.items() if isinstance(step, Step)}:
            if not self._design.logistic:
                self._trace(
                    {problem: step.penalty.violation(step.start, -step.pull) for problem, step in steps.items()}
                )
            return self._round(steps)
        self.passes += 1
        predictors = [
            Predictor(target, self._columns[k], question.point[0], question.point[1:])
            for (k, target), question in questions.items()
            if isinstance(question, Pass)
        ]
        measured = passes.measure(self._sites, self._design, predictors)
        self._trace(
            {
                (k, target): self._penalties[k].violation(predictor.coefficients, measurement.gradient[1:])
                for (k, target), predictor, measurement in zip(questions, predictors, measured, strict=True)
            }
        )
        return dict(zip(questions, measured, strict=True))

    def _trace(self, violations: Mapping[Problem, float]) -> None:
        for k, problems in groupby(violations, key=lambda problem: problem[0]):
            self._traces[k].append(max(violations[problem] for problem in problems))

    def _round(self, steps: Mapping[Problem, Step]) -> dict[Problem, Floats]:
        """Send each site the pull on its blocks, and put the sites' solutions side by side."""
        if self.rounds == self._job.max_rounds:
            raise ColonnadeError(f"the fit did not converge in {self.rounds} rounds; raise --l2 or --max-rounds")
        self.rounds += 1
        requests = [pb.Request(solve=pb.Solve()) for _ in self._sites.names]
        for (k, _), step in steps.items():
            for site, (request, block) in enumerate(zip(requests, self._blocks[k], strict=True)):
                request.solve.blocks.add(
                    columns=self._columns[k][block] - self._design.layout.columns(site).start,
                    pull=step.pull[block].tobytes(),
                    start=step.start[block].tobytes(),
                    curvature=step.curvature,
                    l1=step.penalty.l1,
                    l2=step.penalty.l2,
                )
        solved = zip(*(reply.blocks.vectors for reply in self._sites.ask_each(requests)), strict=True)
        return {problem: unpack(b"".join(blocks), np.float64) for problem, blocks in zip(steps, solved, strict=True)}
