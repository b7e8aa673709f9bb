"""Which sizes of model to try, and the rules that choose among the models."""

from collections.abc import Sequence

import numpy as np

from optimizer.evaluation.metrics import Metrics


def sizes(largest: int, smallest: int = 1) -> list[int]:
    """Every size up to 10, then steps of about a fifth, ending at `largest`."""
    ladder = [smallest]
    while ladder[-1] < largest:
        ladder.append(min(largest, ladder[-1] + max(1, ladder[-1] // 5)))
    return ladder


def smaller_sizes(size: int, smallest: int) -> list[int]:
    """For backward elimination: up to eight sizes below `size`, down to a third of it."""
    ladder = np.linspace(max(size // 3, smallest), size - 1, 8).round().astype(int)
    return np.unique(ladder).tolist() if size > smallest else []


def smallest_adequate(curve: Sequence[Metrics]) -> int:
    """The one-standard-error rule: the position of the first model within one standard error of the best."""
    best = max(curve, key=lambda each: each.merit)
    return next(position for position, each in enumerate(curve) if each.merit >= best.merit - best.standard_error)


def as_good(model: Metrics, rival: Metrics) -> bool:
    """Whether the model is within a quarter of a standard error of its rival."""
    return model.merit >= rival.merit - rival.standard_error / 4


def log_likelihood_ratio(model: Metrics, rival: Metrics, rows: float) -> float:
    """On held-out rows. If the rival is the true model, chance gives more than x only once in eˣ times."""
    return rows * (model.log_likelihood - rival.log_likelihood)
