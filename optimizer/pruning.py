"""Which model sizes to try, and which one to keep."""

from collections.abc import Sequence

from optimizer.metrics import Metrics


def sizes(largest: int) -> list[int]:
    """Every size up to 10, then steps of about a fifth, ending at `largest`."""
    ladder = [1]
    while ladder[-1] < largest:
        ladder.append(min(largest, ladder[-1] + max(1, ladder[-1] // 5)))
    return ladder


def smallest_adequate(curve: Sequence[Metrics]) -> int:
    """The position of the first model within one standard error of the best."""
    merits = [metrics["auc"] if "auc" in metrics else -metrics["rmse"] for metrics in curve]
    bar = max(merits) - curve[merits.index(max(merits))]["standard_error"]
    return next(position for position, merit in enumerate(merits) if merit >= bar)
