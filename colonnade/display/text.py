"""Tables, numbers and models as plain text. Names come from users' files, so they are never read as markup."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain

from rich.cells import cell_len

from coordinator.api.model import Model, StandardErrors
from coordinator.api.wording import METRICS, number
from optimizer.evaluation.metrics import Metrics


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


def scores(metrics: Metrics) -> str:
    first, *others = (f"{name} {number(metrics[key])}" for key, name in METRICS.items() if key in metrics)
    return ", ".join([f"{first} ± {number(metrics.standard_error)}", *others])


def moment(time: str) -> str:
    """A time in ISO 8601, to the second."""
    return time[:19].replace("T", " ")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], sides: str) -> list[str]:
    """Plain aligned columns, which never wrap or cut a name. `sides` has < or > for each."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def pad(cell: str, side: str, width: int) -> str:
        return f"  {cell:{side}{width + len(cell) - cell_len(cell)}}"

    return ["".join(map(pad, row, sides, widths)).rstrip() for row in cells]
