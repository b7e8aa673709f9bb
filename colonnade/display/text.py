"""Tables, numbers and models as plain text. Names come from users' files, so they are never read as markup."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain

from rich.cells import cell_len

from coordinator.api.model import Metrics, Model, StandardErrors

METRICS = {"auc": "AUC", "rmse": "RMSE", "log_loss": "log loss", "accuracy": "accuracy", "mae": "MAE"}


def printable(text: str) -> str:
    """One line, with control characters spelled out rather than passed to the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def model_lines(title: str, model: Model, errors: StandardErrors | None = None) -> list[str]:
    return [f"{title} ({objective(model)})", *table(*model_table(model, errors))]


def objective(model: Model) -> str:
    about = f"{model.loss} loss, l1 = {model.l1:g}, l2 = {model.l2:.3g}"
    return about + (f", positive class {model.positive_class}" if model.positive_class else "")


def model_table(model: Model, errors: StandardErrors | None = None) -> tuple[list[str], list[list[str]], str]:
    """The arguments of `table`."""
    vectors = model.vectors()
    if errors:
        spreads = errors.vectors()
        titles = ["standard error"] if len(vectors) == 1 else [f"± {name}" for name in spreads]
        vectors = dict(
            chain.from_iterable(zip(vectors.items(), zip(titles, spreads.values(), strict=True), strict=True))
        )
    rows = [[name, *(_coefficient(each[name]) for each in vectors.values())] for name in next(iter(vectors.values()))]
    return ["column", *vectors], rows, "<" + ">" * len(vectors)


def _coefficient(value: float | None) -> str:
    return "undetermined" if value is None else f"{value:+}inity" if math.isinf(value) else f"{value:.6g}"


def measure_of(metrics: Metrics) -> str:
    """The key of the leading one."""
    return "auc" if "auc" in metrics else "rmse"


def interval(metrics: Metrics) -> str:
    return f"{number(metrics['low'])} to {number(metrics['high'])}"


def listed(names: Sequence[str], most: int | None = 8) -> str:
    shown = [*names] if most is None or len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join([", ".join(shown[:-1]), shown[-1]]) if len(shown) > 1 else "".join(shown) or "none"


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
