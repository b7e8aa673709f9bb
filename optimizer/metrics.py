"""How good a model is, from histograms of its held-out scores, and which model to keep."""

from collections.abc import Sequence

import numpy as np

from optimizer.arrays import Floats

Metrics = dict[str, float]
"""`auc` or `rmse`, its `standard_error`, and whatever else the histograms give."""


def classification(negatives: Floats, positives: Floats) -> Metrics:
    """From each class's log-odds. The standard error is DeLong's."""
    negatives, positives = np.sort(negatives), np.sort(positives)
    beaten, beating = _share_below(negatives, positives), _share_below(positives, negatives)
    margins = np.concatenate([-negatives, positives])
    right = np.count_nonzero(negatives < 0) + np.count_nonzero(positives >= 0)
    return {
        "auc": float(beaten.mean()),
        "standard_error": float(np.hypot(_standard_error(beaten), _standard_error(beating))),
        "log_loss": float(np.logaddexp(0, -margins).mean()),
        "accuracy": float(right / len(margins)),
    }


def mean_over_targets(targets: Sequence[Metrics]) -> Metrics:
    """The mean AUC or RMSE of one-against-the-rest models, with their errors taken as independent."""
    name = "auc" if "auc" in targets[0] else "rmse"
    return {
        name: float(np.mean([metrics[name] for metrics in targets])),
        "standard_error": float(np.linalg.norm([m["standard_error"] for m in targets])) / len(targets),
    }


def regression(residuals: Floats, unit: float) -> Metrics:
    """From residuals in multiples of `unit`, whose own square might overflow."""
    sizes = np.sort(abs(residuals))
    rmse = float(np.mean(sizes**2)) ** 0.5
    return {
        "rmse": rmse * unit,
        "standard_error": _standard_error(sizes**2) / (2 * rmse) * unit if rmse else 0.0,
        "mae": float(sizes.mean()) * unit,
    }


def _share_below(ordered: Floats, values: Floats) -> Floats:
    ranks = np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")
    return np.divide(ranks, 2 * len(ordered))


def _standard_error(values: Floats) -> float:
    return float(values.std() / max(len(values) - 1, 1) ** 0.5)
