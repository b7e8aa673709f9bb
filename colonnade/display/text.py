"""Tables, numbers and models as plain text. Names come from users' files, so they are never read as markup."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from coordinator.model import Metrics, Model

METRICS = {"auc": "AUC", "rmse": "RMSE", "log_loss": "log loss", "accuracy": "accuracy", "mae": "MAE"}


def printable(text: str) -> str:
    """One line, with control characters spelled out rather than passed to the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def model_lines(title: str, model: Model) -> list[str]:
    about = f"{model.loss} loss, l1 = {model.l1:g}, l2 = {model.l2:.3g}"
    if model.positive_class:
        about += f", positive class {model.positive_class}"
    targets = model.intercept if isinstance(model.intercept, Mapping) else {"coefficient": model.intercept}
    vectors: Any = model.coefficients if targets is model.intercept else {"coefficient": model.coefficients}
    rows = [["(intercept)", *(f"{value:.6g}" for value in targets.values())]]
    rows += [[name, *(f"{vectors[t][name]:.6g}" for t in targets)] for name in next(iter(vectors.values()))]
    return [f"{title} ({about})", *table(["column", *targets], rows, "<" + ">" * len(targets))]


def scores(metrics: Metrics) -> str:
    first, *others = (f"{name} {number(metrics[key])}" for key, name in METRICS.items() if key in metrics)
    return ", ".join([f"{first} ± {number(metrics['standard_error'])}", *others])


def number(value: float) -> str:
    return (
        f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4f}" if 1e-3 <= abs(value) < 1e4 else f"{value:.4g}"
    )


def moment(time: str) -> str:
    """A time in ISO 8601, to the second."""
    return time[:19].replace("T", " ")


def count(things: int, noun: str) -> str:
    return f"{things:,} {noun}{'' if things == 1 else 's'}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], sides: str) -> list[str]:
    """Plain aligned columns, which never wrap or cut a name. `sides` has < or > for each."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def pad(cell: str, side: str, width: int) -> str:
        return f"  {cell:{side}{width + len(cell) - cell_len(cell)}}"

    return ["".join(map(pad, row, sides, widths)).rstrip() for row in cells]
