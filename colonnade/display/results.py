"""Results as text for a person."""

from collections.abc import Iterator, Sequence

from colonnade.display.selection import SelectionText
from colonnade.display.text import METRICS, count, model_lines, number, printable, scores, table
from coordinator.results import (
    Alignment,
    CheckResult,
    Coverage,
    CurvePoint,
    Ranked,
    RankResult,
    Result,
    RunResult,
    TrainResult,
)
from coordinator.selection.answers import Selection


def render(result: Result | CheckResult | Selection, ranks: int | None = None) -> str:
    """`ranks` cuts a long ranking or selection short."""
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
        yield [*model_lines("Model", result), effort]
        if result.validation:
            yield [f"On {result.alignment.validation:,} validation rows: {scores(result.validation)}"]
    if isinstance(result, RunResult):
        yield _curve(result.curve, len(result.chosen))
        yield model_lines(f"Chosen: {count(len(result.chosen), 'feature')}", result.model)
        yield [f"On {result.alignment.test:,} untouched test rows: {scores(result.test)}"]
        if result.selection:
            yield from SelectionText(result.selection, ranks).sections()
    if isinstance(result, Selection):
        yield from SelectionText(result, ranks).sections()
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
    rest = (
        [f"  and {len(ranking) - len(rows)} more (see --json, or the run folder)"] if len(rows) < len(ranking) else []
    )
    header = ["#", "feature", "relevance", "redundancy", "score"]
    return ["Ranking by mRMR, in bits", *table(header, rows, "><>>>"), *rest]


def _curve(curve: Sequence[CurvePoint], chosen: int) -> list[str]:
    metric = next(iter(curve[0].validation))
    rows = [
        [
            str(point.size),
            point.last,
            number(point.validation[metric]),
            f"± {number(point.validation['standard_error'])}",
            "<- the smallest within one standard error of the best" if point.size == chosen else "",
        ]
        for point in curve
    ]
    return [
        "Pruning curve, on the validation rows",
        *table(["top", "down to", METRICS[metric], "", ""], rows, "><><<"),
    ]
