"""Charts of a ranking and of a fitted model."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from colonnade.display.drawing import BLUE, GREY, MOST_BARS, ORANGE, bars, short, styled
from colonnade.display.text import METRICS, measure_of, number
from coordinator.api.results import Ranked, RankResult, RunResult

if TYPE_CHECKING:
    from colonnade.truth import Comparison

_COLOURS = (BLUE, ORANGE, "#2f855a", "#805ad5", "#c53030", "#319795", "#b7791f", "#d53f8c", "#4a5568", "#63b3ed")
_MARKERS = "os^Dv"
_MOST_POINTS = 5000


def by_site(result: RankResult) -> dict[str, list[Ranked]]:
    sites: dict[str, list[Ranked]] = {site.site: [] for site in result.alignment.sites}
    for entry in result.ranking:
        sites[max((site for site in sites if entry.feature.startswith(f"{site}.")), key=len)].append(entry)
    return sites


def relevance(result: RankResult, axes: Axes) -> None:
    place = {entry: k for k, entry in enumerate(result.ranking, 1)}
    _sites(axes, {site: [(place[e], e.relevance) for e in entries] for site, entries in by_site(result).items()})
    axes.set(title="Relevance by rank", xlabel="rank", ylabel="relevance, bits")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def redundancy(result: RankResult, axes: Axes) -> None:
    _sites(axes, {site: [(e.relevance, e.redundancy) for e in entries] for site, entries in by_site(result).items()})
    axes.set(title="Redundancy against relevance", xlabel="relevance, bits", ylabel="redundancy, bits")


def pruning(result: RunResult, axes: Axes) -> None:
    key, sizes = measure_of(result.test), [point.size for point in result.curve]
    values, errors = (np.array([p.validation[name] for p in result.curve]) for name in (key, "standard_error"))
    axes.fill_between(sizes, values - errors, values + errors, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(sizes, values, "o-", color=BLUE, markersize=3, label="linear, ± one standard error")
    if bent := {point.size: point.with_splines[key] for point in result.curve if point.with_splines}:
        axes.plot(list(bent), list(bent.values()), "s--", color=_COLOURS[2], markersize=3, label="with splines")
    if thinned := {point.size: point.validation[key] for point in result.thinning}:
        label = f"top {result.top}{' and the baseline' * bool(result.restored)}, less the weakest"
        axes.plot(list(thinned), list(thinned.values()), ".:", color=ORANGE, label=label)
    if baseline := result.baseline:
        label = f"baseline ({len(baseline.features):,})"
        axes.axhline(baseline.validation[key], color="#4a5568", linestyle="--", linewidth=1.2, label=label)
    axes.plot(len(result.chosen), result.validation[key], "D", color=ORANGE, label=f"chosen ({len(result.chosen)})")
    axes.set(title="Pruning curve", xlabel="features", ylabel=f"validation {METRICS[key]}")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    _legend(axes)


def effects(result: RunResult, axes: Axes) -> None:
    top = dict(sorted(result.effects.items(), key=lambda item: -item[1])[:MOST_BARS])
    unit = "log-odds" if result.model.loss == "logistic" else "share of the label's"
    part = f": top {len(top)}" if len(top) < len(result.effects) else ""
    bars(f"Size of effect{part}", f"spread, {unit}", top, axes, [f"{each:g}" for each in top.values()])


def convergence(result: RunResult, axes: Axes) -> None:
    steps = range(1, len(result.convergence) + 1)
    axes.plot(steps, np.log10(np.maximum(result.convergence, 1e-16)), "o-", color=BLUE, markersize=3)
    step = "pass over the rows" if result.model.loss == "logistic" else "round of block updates"
    axes.set(title="Convergence", xlabel=step, ylabel="distance from optimality")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda power, _: f"{10**power:.1g}"))


def roc(result: RunResult, axes: Axes) -> None:
    _classes(axes, {each.target: each.roc for each in result.diagnostics}, "-")
    axes.set(title="ROC on the test rows", xlabel="false positive rate", ylabel="true positive rate")


def calibration(result: RunResult, axes: Axes) -> None:
    _classes(axes, {each.target: [point[:2] for point in each.calibration] for each in result.diagnostics}, "o-")
    axes.set(title="Calibration on the test rows", xlabel="predicted probability", ylabel="observed share")


def residuals(result: RunResult, axes: Axes) -> None:
    for each, colour in zip(result.diagnostics, _COLOURS, strict=False):
        starts, ends, counts = zip(*each.residuals, strict=True)
        alone = len(result.diagnostics) == 1
        axes.stairs(
            counts, [*starts, ends[-1]], fill=alone, color=colour, label=None if alone else short(each.target or "")
        )
    axes.set(title="Residuals on the test rows", xlabel="true less predicted (tails in the end bins)", ylabel="rows")
    axes.xaxis.set_major_locator(MaxNLocator(4))
    _legend(axes)


def draw_against_truth(compared: "Comparison", path: Path) -> None:
    """The path's suffix chooses the format."""
    with styled():
        figure = Figure((6, 5), dpi=130, layout="constrained")
        axes, classes = figure.add_subplot(), len(compared.classes)
        (_confusion if classes > 2 else _overlap if classes else _scatter)(compared, axes)
        quality = compared.metrics
        score = f", {METRICS[measure_of(quality)]} {number(quality[measure_of(quality)])}" if quality else ""
        axes.set_title(f"{short(compared.label)}: {len(compared.true):,} rows{score}")
        figure.savefig(path)


def _scatter(compared: "Comparison", axes: Axes) -> None:
    every = len(compared.true) // _MOST_POINTS + 1
    axes.plot(compared.true[::every], compared.predicted[::every], ".", color=BLUE, alpha=0.4, markeredgewidth=0)
    axes.axline((float(compared.true[0]),) * 2, slope=1, color=ORANGE, linewidth=1)
    axes.set(xlabel="true" + f" (one row in {every:,} is drawn)" * (every > 1), ylabel="predicted")


def _overlap(compared: "Comparison", axes: Axes) -> None:
    for k, (name, colour) in enumerate(zip(compared.classes, _COLOURS, strict=False)):
        counts, edges = np.histogram(compared.predicted[compared.true == k], 20, (0, 1))
        axes.stairs(counts, edges, fill=True, color=colour, alpha=0.55, label=f"truly {short(name)}")
    axes.set(xlabel=f"predicted probability of {short(compared.classes[1])}", ylabel="rows")
    _legend(axes)


def _confusion(compared: "Comparison", axes: Axes) -> None:
    names = [*map(short, compared.classes), *["(other)"] * bool((compared.true == len(compared.classes)).any())]
    counts = np.zeros((len(compared.classes), len(names)), int)
    np.add.at(counts, (compared.predicted.astype(int), compared.true.astype(int)), 1)
    axes.imshow(counts, cmap="Blues", origin="lower", aspect="auto")
    axes.set(xlabel="true", ylabel="predicted")
    every = -(-len(names) // (2 * MOST_BARS))
    axes.set_xticks(range(0, len(names), every), names[::every], rotation=45, ha="right")
    axes.set_yticks(range(0, len(counts), every), names[: len(counts) : every])
    for (row, column), rows in np.ndenumerate(counts) if len(names) <= MOST_BARS else ():
        axes.text(column, row, f"{rows:,}", ha="center", va="center", color="w" if 2 * rows > counts.max() else "k")


def _sites(axes: Axes, points: dict[str, list[tuple[float, float]]]) -> None:
    for k, (site, own) in enumerate(points.items()):
        if own:
            marker, colour = _MARKERS[k % len(_MARKERS)], _COLOURS[k % len(_COLOURS)]
            axes.plot(*np.transpose(own), marker, color=colour, label=short(site), ms=5, alpha=0.8, mew=0)
    _legend(axes)


def _classes(axes: Axes, curves: Mapping[str | None, Sequence[tuple[float, float]]], style: str) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    for (name, points), colour in zip(curves.items(), _COLOURS, strict=False):
        label = short(name or "") if len(curves) > 1 else None
        axes.plot(*np.reshape(points, (-1, 2)).T, style, color=colour, markersize=3, label=label)
    _legend(axes, f"first {len(_COLOURS)} classes" if len(curves) > len(_COLOURS) else None)


def _legend(axes: Axes, title: str | None = None) -> None:
    """Given no labels, Matplotlib would pass over a name that starts with an underscore."""
    named = [each for each in (*axes.lines, *axes.patches) if not str(each.get_label()).startswith("_child")]
    if named := [each for each in named if each.get_label()][: len(_COLOURS)]:
        labels = [str(each.get_label()) for each in named]
        axes.legend(named, labels, edgecolor="#e2e8f0", title=title, ncols=1 + (len(named) > 5), fontsize=8)
