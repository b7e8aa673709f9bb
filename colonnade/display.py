"""Results as text for a person. Names come from users' files, so they are never read as markup."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from coordinator.results import (
    Alignment,
    CheckResult,
    Coverage,
    CurvePoint,
    Metrics,
    Model,
    Ranked,
    RankResult,
    Result,
    RunResult,
    Selection,
    TrainResult,
)

_METRICS = {"auc": "AUC", "rmse": "RMSE", "log_loss": "log loss", "accuracy": "accuracy", "mae": "MAE"}


def printable(text: str) -> str:
    """One line, with control characters spelled out rather than passed to the terminal."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def render(result: Result | CheckResult | Selection, ranks: int | None = None) -> str:
    """`ranks` cuts a long ranking short."""
    return "\n\n".join("\n".join(map(printable, lines)) for lines in _sections(result, ranks)) + "\n"


def _sections(result: Result | CheckResult | Selection, ranks: int | None) -> Iterator[list[str]]:
    if isinstance(result, Result):
        yield _alignment(result.alignment)
    if isinstance(result, CheckResult):
        yield [f"{result.shared:,} shared rows", *_coverage(result.sites, result.shared)]
    if isinstance(result, RankResult):
        yield _ranking(result.ranking, ranks)
    if isinstance(result, TrainResult):
        effort = f"Converged in {result.rounds} rounds" + (f" and {result.passes} passes." if result.passes else ".")
        yield [*_model("Model", result), effort]
        if result.validation:
            yield [f"On {result.alignment.validation:,} validation rows: {_metrics(result.validation)}"]
    if isinstance(result, RunResult):
        yield _curve(result.curve, len(result.chosen))
        yield _model(f"Chosen: {count(len(result.chosen), 'feature')}", result.model)
        yield [f"On {result.alignment.test:,} untouched test rows: {_metrics(result.test)}"]
        if result.selection:
            yield _selection(result.selection)
    if isinstance(result, Selection):
        yield _selection(result)
    if isinstance(result, Result) and result.notes:
        yield [f"Note: {note}" for note in result.notes]


def _alignment(alignment: Alignment) -> list[str]:
    sets = f"{alignment.training:,} training, {alignment.validation:,} validation, {alignment.test:,} test"
    return [f"{alignment.shared:,} shared rows: {sets}", *_coverage(alignment.sites, alignment.shared)]


def _coverage(sites: Sequence[Coverage], shared: int) -> list[str]:
    rows = []
    for site in sites:
        remarks = {
            "gets the label sealed": not site.holds_label,
            f"dropped {count(site.without_id, 'row')} without an ID": site.without_id,
            f"dropped {count(site.without_label, 'row')} without a label": site.without_label,
        }
        remark = "; ".join(text for text, applies in remarks.items() if applies)
        rows.append([site.site, f"{site.columns:,}", f"{site.rows:,}", f"{shared / site.rows:.1%}", remark])
    return table(["site", "features", "rows", "shared", ""], rows, "<>>><")


def _ranking(ranking: Sequence[Ranked], most: int | None) -> list[str]:
    rows = [
        [str(place), entry.feature, *(f"{bits:z.4f}" for bits in (entry.relevance, entry.redundancy, entry.score))]
        for place, entry in enumerate(ranking[:most], 1)
    ]
    rest = [f"  and {len(ranking) - len(rows)} more in the run folder"] if len(rows) < len(ranking) else []
    header = ["#", "feature", "relevance", "redundancy", "score"]
    return ["Ranking by mRMR, in bits", *table(header, rows, "><>>>"), *rest]


def _curve(curve: Sequence[CurvePoint], chosen: int) -> list[str]:
    metric = next(iter(curve[0].validation))
    rows = [
        [
            str(point.size),
            point.last,
            _number(point.validation[metric]),
            f"± {_number(point.validation['standard_error'])}",
            "<- the smallest within one standard error of the best" if point.size == chosen else "",
        ]
        for point in curve
    ]
    return [
        "Pruning curve, on the validation rows",
        *table(["top", "down to", _METRICS[metric], "", ""], rows, "><><<"),
    ]


def _model(title: str, model: Model) -> list[str]:
    about = f"{model.loss} loss, l1 = {model.l1:g}, l2 = {model.l2:.3g}"
    if model.positive_class:
        about += f", positive class {model.positive_class}"
    targets = model.intercept if isinstance(model.intercept, Mapping) else {"coefficient": model.intercept}
    vectors: Any = model.coefficients if targets is model.intercept else {"coefficient": model.coefficients}
    rows = [["(intercept)", *(f"{value:.6g}" for value in targets.values())]]
    rows += [[name, *(f"{vectors[t][name]:.6g}" for t in targets)] for name in next(iter(vectors.values()))]
    return [f"{title} ({about})", *table(["column", *targets], rows, "<" + ">" * len(targets))]


def _selection(selection: Selection) -> list[str]:
    resources, limits = list(selection.usage), selection.capacities
    rows = [
        [row.feature, row.variant, _number(row.gain), *(f"{row.costs.get(name, 0):,.12g}" for name in resources)]
        for row in selection.selected
    ]
    rows.append(["total", "", _number(selection.gain), *(f"{used:,.12g}" for used in selection.usage.values())])
    rows.append(["capacity", "", "", *(f"{limits[name]:,.12g}" if name in limits else "none" for name in resources)])
    proof = f"proven within {selection.gap * 100:.2g}% of the best" if selection.gap else "proven optimal, gap 0"
    return [
        f"Best set that fits, by summed gain ({proof})",
        *table(["feature", "variant", "gain", *resources], rows, "<<>" + ">" * len(resources)),
    ]


def _metrics(metrics: Metrics) -> str:
    first, *others = (f"{name} {_number(metrics[key])}" for key, name in _METRICS.items() if key in metrics)
    return ", ".join([f"{first} ± {_number(metrics['standard_error'])}", *others])


def _number(value: float) -> str:
    return (
        f"{value:,.0f}" if 1e4 <= abs(value) < 1e15 else f"{value:.4f}" if 1e-3 <= abs(value) < 1e4 else f"{value:.4g}"
    )


def moment(time: str) -> str:
    """A time in ISO 8601, to the second."""
    return time[:19].replace("T", " ")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], sides: str) -> list[str]:
    """Plain aligned columns, which never wrap or cut a name. `sides` has < or > for each."""
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def pad(cell: str, side: str, width: int) -> str:
        return f"  {cell:{side}{width + len(cell) - cell_len(cell)}}"

    return ["".join(map(pad, row, sides, widths)).rstrip() for row in cells]
