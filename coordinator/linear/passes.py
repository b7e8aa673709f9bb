"""Passes over the rows: gradients on the training rows, and metrics on held-out ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from coordinator.linear.design import Design
from coordinator.sites import Sites
from optimizer.arrays import Floats, Indices, Integers
from optimizer.evaluation.histograms import Histogram, Residuals, Scores
from optimizer.linear import logistic
from protocol import messages_pb2 as pb
from protocol.aggregates import gradients, histograms
from protocol.host.cores import on_every_core, slices
from protocol.transport.chunks import CHUNK_BYTES

_MARGIN_STEP = 1 / histograms.POINTS_PER_UNIT
_LEAST_RESIDUAL = 1e-6  # Cross products cannot tell a smaller one from zero.
_LEAST_SPREAD = 1e-12  # On a finer grid, ordinary scores would lie beyond its ends.


@dataclass(frozen=True)
class Predictor:
    """A linear model of one target, on some of the design's standardised columns."""

    target: int
    columns: Indices
    intercept: float
    coefficients: Floats


def measure(sites: Sites, design: Design, predictors: Sequence[Predictor]) -> list[logistic.Measurement]:
    """The logistic loss and its gradient on the training rows, for each predictor."""
    return [each for batch in _batches(predictors, design.layout.rows) for each in _measure(sites, design, batch)]


def _measure(sites: Sites, design: Design, batch: Sequence[Predictor]) -> list[logistic.Measurement]:
    scores = _totals(sites, design, batch, [_MARGIN_STEP] * len(batch), pb.TRAINING, pb.Score.TRAINING_BY_CLASS)

    def weigh(totals: Integers) -> tuple[Floats, Floats, list[bytes]]:
        signs, margins = histograms.signs_and_margins(totals)
        points, counts, cells = _histogram(margins)
        shares = gradients.deal(signs * logistic.weights(points * _MARGIN_STEP)[cells], len(sites))
        return points * _MARGIN_STEP, counts, shares

    weighed = on_every_core(weigh, scores)
    models = [predictor.columns.tolist() for predictor in batch]
    requests = [pb.Request() for _ in sites.names]
    for (_, _, shares), columns in zip(weighed, models, strict=True):
        for request, share in zip(requests, shares, strict=True):
            request.weigh.shares.add(weights=share, columns=columns)
    replies = [reply.gradients for reply in sites.ask_each(requests)]
    slopes = gradients.decode(design.layout, design.uploads, replies, models)

    measurements = []
    for predictor, (points, counts, _), gradient in zip(batch, weighed, slopes, strict=True):
        rounding = sum(block.stop > block.start for block in design.blocks(predictor.columns))
        variance = histograms.rounding_variance(_MARGIN_STEP, rounding)
        measurements.append(logistic.Measurement.of(points, counts, gradient, variance))
    return measurements


def held_out(
    sites: Sites, design: Design, predictors: Sequence[Predictor], row_set: pb.RowSet, rows: int
) -> Iterator[Histogram]:
    """The histogram of each predictor's scores, or of its residuals, on held-out rows."""
    kind = pb.Score.BY_CLASS if design.loss.classifies else pb.Score.RESIDUALS
    for batch in _batches(predictors, rows):
        steps = [_spread(design, predictor) / histograms.POINTS_PER_UNIT for predictor in batch]
        for predictor, step, totals in zip(
            batch, steps, _totals(sites, design, batch, steps, row_set, kind), strict=True
        ):
            if design.loss.classifies:
                yield Scores(*(np.sort(each) * step for each in histograms.by_class(totals)))
            else:
                yield Residuals(np.sort(-totals) * step, design.targets[predictor.target].scale)


def _spread(design: Design, predictor: Predictor) -> float:
    """The unit of the held-out grid: the training rows' spread of scores (at most 1), or of residuals.

    Outliers are discounted, or one of them could crowd all the other rows onto a single point.
    """
    columns, coefficients = predictor.columns, predictor.coefficients
    variance = float(coefficients @ design.gram[np.ix_(columns, columns)] @ coefficients)
    if design.loss.classifies:
        bulks = np.array([design.columns[column].bulk for column in columns])
        size = np.linalg.norm(coefficients)
        spread = max(variance, 0) ** 0.5 * np.linalg.norm(bulks * coefficients) / size if size else 1
    else:
        variance += 1 - 2 * float(coefficients @ design.with_targets[columns, predictor.target])
        spread = min(max(variance, _LEAST_RESIDUAL**2) ** 0.5, design.targets[predictor.target].bulk)
    return float(np.clip(spread, _LEAST_SPREAD, 1))


def _batches(predictors: Sequence[Predictor], rows: int) -> Iterator[Sequence[Predictor]]:
    return (predictors[part] for part in slices(len(predictors), CHUNK_BYTES // (9 * rows)))


def _totals(
    sites: Sites,
    design: Design,
    predictors: Sequence[Predictor],
    steps: Sequence[float],
    row_set: pb.RowSet,
    histogram: pb.Score.Histogram,
) -> list[Integers]:
    requests = [pb.Request(score=pb.Score(rows=row_set, histogram=histogram)) for _ in sites.names]
    for predictor, step in zip(predictors, steps, strict=True):
        coefficients = np.zeros(len(design.columns))
        coefficients[predictor.columns] = predictor.coefficients
        carrier = design.features[predictor.columns[0]].site if len(predictor.columns) else 0
        for site, request in enumerate(requests):
            own = coefficients[design.layout.columns(site)].tobytes()
            intercept = predictor.intercept if site == carrier else 0.0
            request.score.models.add(target=predictor.target, coefficients=own, intercept=intercept, step=step)
    parts = zip(*(reply.scores.vectors for reply in sites.ask_each(requests)), strict=True)
    return [histograms.decode(model) for model in parts]


def _histogram(totals: Integers) -> tuple[Integers, Floats, Indices]:
    """The sorted grid points, their counts, and each row's point. Sums in this order do not depend on the key."""
    low, high = totals.min(), totals.max()
    if high - low < 16 * len(totals):
        points, cells = np.arange(low, high + 1), totals - low
    else:
        points, cells = np.unique(totals, return_inverse=True)
    return points, np.bincount(cells).astype(np.float64), cells
