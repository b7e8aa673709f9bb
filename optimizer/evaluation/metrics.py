"""How good a model is, from histograms of its held-out scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from optimizer.arrays import Floats

Metrics = dict[str, float]
"""`auc` or `rmse`, its `standard_error`, its 95% interval from `low` to `high`, and what else the histograms give."""

Z = 1.96
"""Standard errors in half a 95% interval."""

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
        return {
            "auc": auc,
            "standard_error": error,
            **_wilson(auc, error, min(len(negatives), len(positives))),
            "log_loss": float(np.logaddexp(0, -margins).mean()),
            "accuracy": float(right / len(margins)),
        }

    def roc(self) -> list[tuple[float, float]]:
        """In steps of several rows, so that it does not list the rows' classes in order."""
        cuts = self._cuts(100, _ROWS_PER_STEP)[::-1]
        above = (1 - np.searchsorted(each, cuts) / max(len(each), 1) for each in (self.negatives, self.positives))
        return list(zip(*(each.round(4).tolist() for each in above), strict=True))

    def calibration(self) -> list[tuple[float, float, int]]:
        points = []
        for bounds in pairwise(self._cuts(10, _ROWS_PER_BIN)):
            parts = [each[slice(*np.searchsorted(each, bounds))] for each in (self.negatives, self.positives)]
            scores = np.concatenate(parts)
            points.append((round(float(sigmoid(scores).mean()), 4), round(len(parts[1]) / len(scores), 4), len(scores)))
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
        return {name: size * self.unit for name, size in (sizes | {"mae": float(abs(self.values).mean())}).items()}

    def histogram(self) -> list[tuple[float, float, int]]:
        """Its ends follow from the mean size, and the tails count in the end bins, so no outlier shows."""
        reach = 4 * float(abs(self.values).mean()) or 1.0
        bins = int(np.clip(len(self.values) // _ROWS_PER_BIN, 3, 25)) | 1
        counts, edges = np.histogram(self.values.clip(-reach, reach), bins, (-reach, reach))
        return [
            (*ends, count) for ends, count in zip(pairwise((edges * self.unit).tolist()), counts.tolist(), strict=True)
        ]


Histogram = Scores | Residuals


def over_targets(histograms: Sequence[Histogram]) -> Metrics | None:
    """With many classes, the means over one-against-the-rest models, whose errors are taken as independent."""
    targets = [each for histogram in histograms if (each := histogram.metrics())]
    if len(histograms) == 1 or not targets:
        return next(iter(targets), None)
    means = {name: float(np.mean([each[name] for each in targets])) for name in targets[0] if name != "accuracy"}
    centre = next(iter(means))
    spreads = {
        name: float(np.linalg.norm([each[name] - (name != "standard_error") * each[centre] for each in targets]))
        / len(targets)
        for name in ("standard_error", "low", "high")
    }
    return means | spreads | {"low": means[centre] - spreads["low"], "high": means[centre] + spreads["high"]}


def widened(metrics: Metrics, effect: float) -> Metrics:
    """For rows that come in groups, whose variance is `effect` times that of independent ones."""
    if effect == 1:
        return metrics
    centre, top = (metrics["auc"], 1.0) if "auc" in metrics else (metrics["rmse"], np.inf)
    ends = {end: min(max(centre + (metrics[end] - centre) * effect**0.5, 0.0), top) for end in ("low", "high")}
    return metrics | ends | {"standard_error": metrics["standard_error"] * effect**0.5}


def loss_of(metrics: Metrics) -> float:
    return metrics["log_loss"] if "log_loss" in metrics else metrics["rmse"]


def sigmoid(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))


def _wilson(share: float, error: float, fewest: int) -> Metrics:
    """An interval that stays within 0 and 1, and does not shrink to a point when every row is right."""
    weight = Z**2 / fewest if share in (0, 1) else Z**2 * error**2 / (share * (1 - share))
    half = (weight * share * (1 - share) + weight**2 / 4) ** 0.5
    low, high = ((share + weight / 2 + sign * half) / (1 + weight) for sign in (-1, 1))
    return {"low": max(low, 0.0), "high": min(high, 1.0)}


def _share_below(ordered: Floats, values: Floats) -> Floats:
    ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return np.divide(ranks, 2 * len(ordered))


def _standard_error(values: Floats) -> float:
    return float(values.std() / max(len(values) - 1, 1) ** 0.5)
