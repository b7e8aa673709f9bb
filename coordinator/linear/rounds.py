"""Fits several models side by side, so that they share their rounds of block coordinate descent and their passes."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from coordinator.linear import passes
from coordinator.linear.design import Design
from coordinator.linear.passes import Predictor
from coordinator.rows.features import Feature
from coordinator.sites import Sites, in_lockstep
from optimizer.arrays import Floats, Indices
from optimizer.linear.blocks import Step
from optimizer.linear.descent import Fit, Quadratic, Status, least_squares
from optimizer.linear.logistic import Pass, logistic
from optimizer.linear.penalty import Penalty
from protocol import messages_pb2 as pb
from protocol.arrays import unpack
from protocol.crypto import ring
from protocol.errors import ColonnadeError

_CELLS_AT_ONCE = 1 << 24

Wanted = tuple[Sequence[Feature], Penalty]
Problem = tuple[int, int]
"""A model's position, and a target's."""


@dataclass(frozen=True)
class LinearFit:
    features: Sequence[Feature]
    penalty: Penalty
    predictors: Sequence[Predictor]
    """One for each target."""
    convergence: Sequence[float]
    """The worst target's distance from the optimality conditions, at each round or each pass."""
    rounds: int
    passes: int
    """Rounds and passes are shared, so both include those of the models that were fitted beside this one."""
    endless: Mapping[int, Floats]
    """By target, where there is one: see `Fit.endless`."""
    path: Sequence["LinearFit"] = ()
    """Fits of the same features at other values of l1."""

    @property
    def settings(self) -> Penalty:
        return self.penalty


class Rounds:
    def __init__(self, sites: Sites, design: Design, models: Sequence[Wanted], limit: int) -> None:
        self._sites, self._design, self._models, self._limit = sites, design, models, limit
        self._columns = [design.model_columns(features) for features, _ in models]
        self._blocks = [design.blocks(columns) for columns in self._columns]
        self._penalties = [penalty for _, penalty in models]
        self._traces: list[list[float]] = [[] for _ in models]
        self._rounds = self._passes = self._last_round = 0

    def run(self, tolerance: float, parent: LinearFit | None) -> list[LinearFit]:
        """A logistic fit starts near its `parent`, and ends once the predicted decrease is below `tolerance`."""
        targets, fits = range(len(self._design.targets)), dict[Problem, Fit]()
        for batch in self._batches([(k, t) for k in range(len(self._models)) for t in targets]):
            grams = {k: self._gram(k) for k in {k for k, _ in batch}}
            self._last_round = self._rounds + self._limit
            fits |= in_lockstep(
                {(k, t): self._solver(k, t, grams[k], tolerance, parent) for k, t in batch}, self._answer
            )
        self._trace({problem: fit.violation for problem, fit in fits.items() if fit.violation is not None})
        predictors = (
            [Predictor(t, columns, fits[k, t].intercept, fits[k, t].coefficients) for t in targets]
            for k, columns in enumerate(self._columns)
        )
        endless = [
            {t: way for t in targets if (way := fits[k, t].endless) is not None} for k in range(len(self._models))
        ]
        return [
            LinearFit(*model, each, trace, self._rounds, self._passes, ways)
            for model, each, trace, ways in zip(self._models, predictors, self._traces, endless, strict=True)
        ]

    def _batches(self, problems: Sequence[Problem]) -> Iterator[list[Problem]]:
        """Each logistic solver holds Hessians of its own, so only so many run at once."""
        if self._design.loss.quadratic:
            yield list(problems)
            return
        cells = np.cumsum([len(self._columns[k]) ** 2 for k, _ in problems])
        for _, batch in groupby(zip(problems, cells // _CELLS_AT_ONCE, strict=True), key=lambda each: each[1]):
            yield [problem for problem, _ in batch]

    def _gram(self, k: int) -> Floats:
        whole, columns = self._design.gram, self._columns[k]
        return whole if len(columns) == len(whole) else whole[np.ix_(columns, columns)]

    def _solver(
        self, k: int, target: int, gram: Floats, tolerance: float, parent: LinearFit | None
    ) -> Generator[Step | Pass, Any, Fit]:
        design, penalty = self._design, self._penalties[k]
        with_target, blocks = design.with_targets[self._columns[k], target], self._blocks[k]
        share = design.targets[target].mean
        if not len(gram):
            return Fit(design.loss.constant_score(share), with_target, Status.CONVERGED)
        if not design.loss.quadratic:
            start = self._inherited(parent.predictors[target], self._columns[k], gram) if parent else None
            fit = yield from logistic(gram, with_target, share, penalty, blocks, start, tolerance)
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
        """A warm start: the coefficients on `columns` whose scores are nearest to the parent's."""
        kept = np.isin(parent.columns, columns)
        lost = self._design.gram[np.ix_(columns, parent.columns[~kept])] @ parent.coefficients[~kept]
        ridged = gram + np.eye(len(gram)) / self._design.layout.rows
        return np.append(parent.intercept, parent.coefficients[kept] + np.linalg.solve(ridged, lost))

    def _answer(self, questions: Mapping[Problem, Step | Pass]) -> Mapping[Problem, Any]:
        """Answer the cheap block rounds first, so that all the models take each costly pass over the rows together."""
        self._sites.progress("Fitting", self._rounds, 0)
        if steps := {problem: step for problem, step in questions.items() if isinstance(step, Step)}:
            if self._design.loss.quadratic:
                self._trace(
                    {problem: step.penalty.violation(step.start, -step.correlations) for problem, step in steps.items()}
                )
            return self._round(steps)
        self._passes += 1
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
                if getattr(questions[k, target], "on_the_path", True)
            }
        )
        return dict(zip(questions, measured, strict=True))

    def _trace(self, violations: Mapping[Problem, float]) -> None:
        for k, problems in groupby(violations, key=lambda problem: problem[0]):
            self._traces[k].append(max(violations[problem] for problem in problems))

    def _round(self, steps: Mapping[Problem, Step]) -> dict[Problem, Floats]:
        """Send each site its columns' correlations with the partial residual, and join the sites' solutions."""
        if self._rounds == self._last_round:
            raise ColonnadeError(f"the fit did not converge in {self._limit} rounds; raise --l2 or --max-rounds")
        self._rounds += 1
        requests = [pb.Request(solve=pb.Solve()) for _ in self._sites.names]
        for (k, _), step in steps.items():
            for site, (request, block) in enumerate(zip(requests, self._blocks[k], strict=True)):
                request.solve.blocks.add(
                    columns=self._columns[k][block] - self._design.layout.columns(site).start,
                    correlations=step.correlations[block].tobytes(),
                    start=step.start[block].tobytes(),
                    curvature=step.curvature,
                    l1=step.penalty.l1,
                    l2=step.penalty.l2,
                )
        solved = zip(*(reply.blocks.vectors for reply in self._sites.ask_each(requests)), strict=True)
        return {problem: unpack(b"".join(blocks), np.float64) for problem, blocks in zip(steps, solved, strict=True)}
