"""Computes metrics and diagnostic curves from the histograms of a model's held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from optimizer.arrays import Floats
from optimizer.evaluation.metrics import Metrics, Z
from optimizer.losses import LOGISTIC

_ROWS_PER_STEP, _ROWS_PER_BIN = 5, 20


@dataclass(frozen=True)
class Scores:
    """Each class's log-odds, sorted."""

    negatives: Floats
    positives: Floats

    def metrics(self) -> Metrics | None:
        """The standard error is DeLong's. None unless there are both classes."""
        negatives, positives = self.negatives, self.positives
        if not (len(negatives) and len(positives)):
            return None
        beaten, beating = _share_below(negatives, positives), _share_below(positives, negatives)
        auc, error = float(beaten.mean()), float(np.hypot(_standard_error(beaten), _standard_error(beating)))
        margins = np.concatenate([-negatives, positives])
        right = np.count_nonzero(negatives < 0) + np.count_nonzero(positives >= 0)
        low, high = _wilson(auc, error, min(len(negatives), len(positives)))
        log_loss, accuracy = float(np.logaddexp(0, -margins).mean()), float(right / len(margins))
        return Metrics(auc=auc, standard_error=error, low=low, high=high, log_loss=log_loss, accuracy=accuracy)

    def roc(self) -> list[tuple[float, float]]:
        """The ROC curve. Each step covers several rows, so that it does not list the rows' classes in order."""
        cuts = self._cuts(100, _ROWS_PER_STEP)[::-1]
        above = (1 - np.searchsorted(each, cuts) / max(len(each), 1) for each in (self.negatives, self.positives))
        return list(zip(*(each.round(4).tolist() for each in above), strict=True))

    def calibration(self) -> list[tuple[float, float, int]]:
        points = []
        for bounds in pairwise(self._cuts(10, _ROWS_PER_BIN)):
            parts = [each[slice(*np.searchsorted(each, bounds))] for each in (self.negatives, self.positives)]
            scores = np.concatenate(parts)
            points.append(
                (
                    round(float(LOGISTIC.expected_value(scores).mean()), 4),
                    round(len(parts[1]) / len(scores), 4),
                    len(scores),
                )
            )
        return points

    def _cuts(self, most: int, rows: int) -> Floats:
        """The ends of up to `most` bins of about equal size, with at least `rows` in each if there are so many."""
        ordered, starts = np.sort(np.concatenate([self.negatives, self.positives])), [0]
        for start in np.searchsorted(ordered, ordered[np.arange(1, most) * len(ordered) // most]).tolist():
            if min(start - starts[-1], len(ordered) - start) >= rows:
                starts.append(start)
        return np.append(ordered[starts], np.inf)


@dataclass(frozen=True)
class Residuals:
    """The label less the prediction, sorted, in multiples of `unit`, whose own square might overflow."""

    values: Floats
    unit: float

    def metrics(self) -> Metrics:
        rmse = float(np.mean(self.values**2)) ** 0.5
        error = _standard_error(self.values**2) / (2 * rmse) if rmse else 0.0
        sizes = {"rmse": rmse, "standard_error": error, "low": max(rmse - Z * error, 0), "high": rmse + Z * error}
        sizes["mae"] = float(abs(self.values).mean())
        return Metrics({name: size * self.unit for name, size in sizes.items()})

    def histogram(self) -> list[tuple[float, float, int]]:
        """The range follows from the mean absolute residual, and the end bins take the tails, so no outlier shows."""
        limit = 4 * float(abs(self.values).mean()) or 1.0
        bins = int(np.clip(len(self.values) // _ROWS_PER_BIN, 3, 25)) | 1
        counts, edges = np.histogram(self.values.clip(-limit, limit), bins, (-limit, limit))
        return [
            (*ends, count) for ends, count in zip(pairwise((edges * self.unit).tolist()), counts.tolist(), strict=True)
        ]


Histogram = Scores | Residuals


def over_targets(histograms: Sequence[Histogram]) -> Metrics | None:
    """The metrics of a model that has a histogram for each target. None if no target has rows of both classes."""
    targets = [each for histogram in histograms if (each := histogram.metrics())]
    if len(histograms) == 1 or not targets:
        return next(iter(targets), None)
    # The means over one-against-the-rest models, whose errors are taken as independent.
    means = Metrics({key: float(np.mean([each[key] for each in targets])) for key in targets[0] if key != "accuracy"})
    distances = [(each.standard_error, each.low - each.value, each.high - each.value) for each in targets]
    error, below, above = (float(np.linalg.norm(column)) / len(targets) for column in zip(*distances, strict=True))
    return Metrics(means, standard_error=error, low=means.value - below, high=means.value + above)


def _wilson(share: float, error: float, fewest: int) -> tuple[float, float]:
    """Wilson's interval, which stays within 0 and 1, and does not shrink to a point when every row is right."""
    weight = Z**2 / fewest if share in (0, 1) else Z**2 * error**2 / (share * (1 - share))
    half = (weight * share * (1 - share) + weight**2 / 4) ** 0.5
    low, high = ((share + weight / 2 + sign * half) / (1 + weight) for sign in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def _share_below(ordered: Floats, values: Floats) -> Floats:
    ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return np.divide(ranks, 2 * len(ordered))


def _standard_error(values: Floats) -> float:
    return float(values.std() / max(len(values) - 1, 1) ** 0.5)
