"""How numbers and lists of names are written in a sentence, in results and on the screen alike."""

from collections.abc import Sequence

from optimizer.evaluation.metrics import Metrics

METRICS = {"auc": "AUC", "rmse": "RMSE", "log_loss": "log loss", "accuracy": "accuracy", "mae": "MAE"}


def number(value: float) -> str:
    if 1e4 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:.4f}" if 1e-3 <= abs(value) < 1e4 else f"{value:.4g}"


def interval(metrics: Metrics) -> str:
    return f"{number(metrics.low)} to {number(metrics.high)}"


def count(things: int, noun: str) -> str:
    return f"{things:,} {noun}{'' if things == 1 else 's'}"


def listed(names: Sequence[str], most: int | None = 8) -> str:
    """Such as "a, b and c", or "a, b and 7 more"."""
    shown = [*names] if most is None or len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown) or "none"
