"""Results as text for a person."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from colonnade.display import findings
from colonnade.display.selection import SelectionText
from colonnade.display.text import model_lines, printable, scores, table
from coordinator.api.answers import Selection
from coordinator.api.results import (
    Alignment,
    CheckResult,
    Coverage,
    PathPoint,
    PredictionSummary,
    RankResult,
    Result,
    RunResult,
    TrainResult,
)
from coordinator.api.wording import METRICS, count, listed, number


def render(result: Result | CheckResult | Selection, ranks: int | None = None) -> str:
    """`ranks` is the most rows to show of a long list."""
    return _joined(_sections(result, ranks)) + "\n"


def scored(summary: PredictionSummary) -> str:
    def known(site: Coverage) -> int:
        return summary.rows if site.known is None else site.known

    sites = [
        [site.site, *(f"{n:,}" for n in (site.rows, site.without_id, known(site), summary.unscored[site.site]))]
        for site in summary.sites
    ]
    sections = [
        [
            f"Scored {count(summary.rows, 'row')} for {summary.label} with model {summary.model}",
            *table(
                ["site", "rows", "without an ID", "scored", "not scored, as another site lacks them"], sites, "<>>>>"
            ),
        ]
    ]
    if names := list(dict.fromkeys([*summary.missing, *summary.unseen])):
        rows = [[name, *(f"{each.get(name, 0):,}" for each in (summary.missing, summary.unseen))] for name in names]
        title = "A missing number counts as the training mean, and an unseen or rare category as other"
        sections.append([title, *table(["in", "missing", "unseen"], rows, "<>>")])
    if summary.labelled:
        quality = scores(summary.metrics) if summary.metrics else "they hold only one class"
        sections.append([f"On {count(summary.labelled, 'labelled row')}: {quality}"])
    return _joined(sections)


def _joined(sections: Iterable[list[str]]) -> str:
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections)


def _sections(result: Result | CheckResult | Selection, ranks: int | None) -> Iterator[list[str]]:
    if isinstance(result, Result):
        yield _alignment(result.alignment)
    if isinstance(result, CheckResult):
        yield [count(result.shared, "row"), *table(*findings.coverage(result.sites, result.shared))]
    if isinstance(result, RankResult):
        yield from _ranking(result, ranks)
    if isinstance(result, TrainResult):
        outcome = "Stopped where the loss no longer falls, after" if result.infinite else "Converged in"
        effort = f"{outcome} {result.rounds} rounds" + (f" and {result.passes} passes." if result.passes else ".")
        yield [*model_lines("Model", result, result.standard_errors), effort]
        if result.validation:
            yield [f"On {result.alignment.validation:,} validation rows: {scores(result.validation)}"]
        if result.path:
            yield _path(result.path)
    if isinstance(result, RunResult):
        yield from _pruning(result, ranks)
    if isinstance(result, Selection):
        yield from SelectionText(result, ranks).sections()
    if isinstance(result, Result) and result.notes:
        yield [f"Note: {note}" for note in result.notes]
    if isinstance(result, RunResult):
        yield [result.decision.advice, result.decision.evidence]


def _alignment(alignment: Alignment) -> list[str]:
    sets = f"{alignment.training:,} training, {alignment.validation:,} validation, {alignment.test:,} test"
    lines = [f"{findings.population(alignment)}: {sets}", *table(*findings.coverage(alignment.sites, alignment.shared))]
    return [*lines, *filter(None, [findings.label_rates(alignment)])]


def _ranking(result: RankResult, most: int | None) -> Iterator[list[str]]:
    yield _cut(f"Ranking by {findings.CRITERIA[result.criterion]}, in bits", *findings.ranking(result), most)
    if result.flagged:
        yield _cut("Flagged, as they may leak the label", *findings.flags(result), most)
    if result.keep or result.drop:
        yield [f"By review, kept: {listed(result.keep, most)}. Dropped: {listed(result.drop, most)}."]
    if result.groups:
        yield _cut("Near-copies, with their likeness", *findings.groups(result, most and 4), most and 10)


def _pruning(result: RunResult, most: int | None) -> Iterator[list[str]]:
    yield [
        "Pruning curve, on the validation rows",
        *table(*findings.curve(result)),
        *filter(None, [findings.elimination(result)]),
    ]
    chosen = model_lines(f"Chosen: {count(len(result.chosen), 'feature')}", result.model)
    yield [*chosen, f"  {findings.SPLINE_TERMS}"] if result.splines else chosen
    yield [f"On {result.alignment.test:,} untouched test rows: {scores(result.test)}"]
    if baseline := result.baseline:
        changes = {"Kept:   ": baseline.kept, "Dropped:": baseline.dropped, "Added:  ": baseline.added}
        yield [
            f"Against the baseline, on the test rows. {findings.REFITTED}",
            *table(*findings.comparison(result)),
            *(f"  {change} {listed(names, most and 12)}" for change, names in changes.items()),
        ]
    if len(result.contributions) > 1 and result.chosen:
        metric = METRICS[result.validation.name]
        whole = number(result.validation.value)
        yield [f"What each site adds to a validation {metric} of {whole}", *table(*findings.contributions(result))]
    if result.selection:
        yield from SelectionText(result.selection, most).sections()


def _path(path: Sequence[PathPoint]) -> list[str]:
    rows = []
    for point in path:
        vectors: Any = point.coefficients.values() if isinstance(point.intercept, Mapping) else [point.coefficients]
        used = {name for vector in vectors for name, value in vector.items() if value}
        rows.append([f"{point.l1:.3g}", f"{len(used):,}", scores(point.validation) if point.validation else ""])
    return [
        "Path (see --json for its coefficients)",
        *table(["l1", "columns", "validation" if rows[0][2] else ""], rows, ">><"),
    ]


def _cut(title: str, header: list[str], rows: list[list[str]], sides: str, most: int | None) -> list[str]:
    lines, rest = [title, *table(header, rows[:most], sides)], len(rows) - len(rows[:most])
    return [*lines, f"  and {rest} more (see --json, or the run folder)"] if rest else lines
