"""Fits models by block coordinate descent, many in the same rounds."""

from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np

from coordinator import passes
from coordinator.align import Federation
from coordinator.design import Design
from coordinator.features import Feature
from coordinator.jobs import Fitting
from coordinator.model import Model
from coordinator.passes import Predictor
from coordinator.sites import in_lockstep
from optimizer.arrays import Floats, Indices
from optimizer.blocks import Step
from optimizer.descent import Fit, Quadratic, Status, least_squares
from optimizer.logistic import Pass, logistic
from optimizer.penalty import Penalty
from protocol import messages_pb2 as pb
from protocol import ring
from protocol.arrays import unpack
from protocol.errors import ColonnadeError

Problem = tuple[int, int]
"""A feature set's position, and a target's."""


def wants_logistic(federation: Federation, job: Fitting) -> bool:
    return federation.classes if job.loss is None else job.loss == "logistic"


def default_penalty(federation: Federation, job: Fitting) -> Penalty:
    """For models that the job chooses itself, which must never fail as separable."""
    return Penalty(job.l1, 1 / federation.alignment.training if job.l2 is None else job.l2)


class Fitter:
    """Fits a model to each of several feature sets, with one predictor for each target."""

    def __init__(self, federation: Federation, design: Design, penalty: Penalty, max_rounds: int) -> None:
        self._sites, self._design, self._penalty, self._max_rounds = federation.sites, design, penalty, max_rounds
        self._columns: list[Indices] = []
        self._blocks: list[list[slice]] = []
        self.rounds = self.passes = 0

    def fit(self, feature_sets: Sequence[Sequence[Feature]]) -> list[list[Predictor]]:
        self._columns = [self._design.columns_of(features) for features in feature_sets]
        self._blocks = [self._design.blocks(columns) for columns in self._columns]
        targets = range(len(self._design.targets))
        grams = (self._design.gram[np.ix_(columns, columns)] for columns in self._columns)
        solvers = {(k, target): self._solver(k, target, gram) for k, gram in enumerate(grams) for target in targets}
        fits = in_lockstep(solvers, self._answer)
        return [
            [Predictor(t, columns, fits[k, t].intercept, fits[k, t].coefficients) for t in targets]
            for k, columns in enumerate(self._columns)
        ]

    def describe(self, predictors: Sequence[Predictor]) -> Model:
        """The model in the columns' own units."""
        design = self._design
        intercepts, coefficients = zip(*map(self._own_units, predictors), strict=True)
        classes = [target.level for target in design.targets]
        single = len(classes) == 1
        return Model(
            loss="logistic" if design.logistic else "squared",
            l1=self._penalty.l1,
            l2=self._penalty.l2,
            positive_class=(classes[0] or None) if single else None,
            intercept=intercepts[0] if single else dict(zip(classes, intercepts, strict=True)),
            coefficients=coefficients[0] if single else dict(zip(classes, coefficients, strict=True)),
        )

    def _own_units(self, predictor: Predictor) -> tuple[float, dict[str, float]]:
        design, target = self._design, self._design.targets[predictor.target]
        offset, unit = (0.0, 1.0) if design.logistic else (target.mean, target.scale)
        intercept, coefficients = float(predictor.intercept), {}
        for position, value in zip(predictor.columns.tolist(), predictor.coefficients.tolist(), strict=True):
            column = design.columns[position]
            name = design.features[position].name + (f"={column.level}" if column.HasField("level") else "")
            if name in coefficients:
                raise ColonnadeError(f"{name} names both a column and a category; rename the column")
            coefficients[name] = value * (unit / column.scale) + 0.0
            intercept -= value * (column.mean / column.scale)
            if not np.isfinite([coefficients[name], offset + unit * intercept]).all():
                raise ColonnadeError(f"the coefficient of {name} is too large to write down; rescale the column")
        return offset + unit * intercept, coefficients

    def _solver(self, feature_set: int, target: int, gram: Floats) -> Generator[Step | Pass, Any, Fit]:
        design, penalty = self._design, self._penalty
        with_target, blocks = design.with_targets[self._columns[feature_set], target], self._blocks[feature_set]
        if design.logistic:
            fit = yield from logistic(gram, with_target, design.targets[target].mean, penalty, blocks)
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

    def _answer(self, questions: Mapping[Problem, Step | Pass]) -> Mapping[Problem, Any]:
        """Block rounds are cheap, so they go first, and the passes over the rows wait for one another."""
        self._sites.progress("Fitting", self.rounds, 0)
        if steps := {problem: step for problem, step in questions.items() if isinstance(step, Step)}:
            return self._round(steps)
        self.passes += 1
        predictors = [
            Predictor(target, self._columns[k], question.point[0], question.point[1:])
            for (k, target), question in questions.items()
            if isinstance(question, Pass)
        ]
        return dict(zip(questions, passes.measure(self._sites, self._design, predictors), strict=True))

    def _round(self, steps: Mapping[Problem, Step]) -> dict[Problem, Floats]:
        """Send each site the pull on its blocks, and put the sites' solutions side by side."""
        if self.rounds == self._max_rounds:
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
