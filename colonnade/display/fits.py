"""Charts of a ranking and of a fitted model."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from colonnade.display.drawing import BLUE, COLOURS, GREY, MOST_BARS, ORANGE, bars, legend, short
from coordinator.api.results import Ranked, RankResult, RunResult
from coordinator.api.wording import METRICS

_MARKERS = "os^Dv"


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
    key, sizes = result.test.name, [point.size for point in result.curve]
    values, errors = (np.array([p.validation[name] for p in result.curve]) for name in (key, "standard_error"))
    axes.fill_between(sizes, values - errors, values + errors, color=BLUE, alpha=0.15, linewidth=0)
    axes.plot(sizes, values, "o-", color=BLUE, markersize=3, label="linear, ± one standard error")
    if splines := {point.size: point.with_splines[key] for point in result.curve if point.with_splines}:
        axes.plot(list(splines), list(splines.values()), "s--", color=COLOURS[2], markersize=3, label="with splines")
    if eliminated := {point.size: point.validation[key] for point in result.thinning}:
        label = f"top {result.top}{' and the baseline' if result.restored else ''}, less the weakest"
        axes.plot(list(eliminated), list(eliminated.values()), ".:", color=ORANGE, label=label)
    if baseline := result.baseline:
        label = f"baseline ({len(baseline.features):,})"
        axes.axhline(baseline.validation[key], color="#4a5568", linestyle="--", linewidth=1.2, label=label)
    axes.plot(len(result.chosen), result.validation[key], "D", color=ORANGE, label=f"chosen ({len(result.chosen)})")
    axes.set(title="Pruning curve", xlabel="features", ylabel=f"validation {METRICS[key]}")
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    legend(axes)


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
    for each, colour in zip(result.diagnostics, COLOURS, strict=False):
        starts, ends, counts = zip(*each.residuals, strict=True)
        alone = len(result.diagnostics) == 1
        axes.stairs(
            counts, [*starts, ends[-1]], fill=alone, color=colour, label=None if alone else short(each.target or "")
        )
    axes.set(title="Residuals on the test rows", xlabel="true less predicted (tails in the end bins)", ylabel="rows")
    axes.xaxis.set_major_locator(MaxNLocator(4))
    legend(axes)


def _sites(axes: Axes, points: dict[str, list[tuple[float, float]]]) -> None:
    for k, (site, own) in enumerate(points.items()):
        if own:
            marker, colour = _MARKERS[k % len(_MARKERS)], COLOURS[k % len(COLOURS)]
            axes.plot(*np.transpose(own), marker, color=colour, label=short(site), ms=5, alpha=0.8, mew=0)
    legend(axes)


def _classes(axes: Axes, curves: Mapping[str | None, Sequence[tuple[float, float]]], style: str) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    for (name, points), colour in zip(curves.items(), COLOURS, strict=False):
        label = short(name or "") if len(curves) > 1 else None
        axes.plot(*np.reshape(points, (-1, 2)).T, style, color=colour, markersize=3, label=label)
    legend(axes, f"first {len(COLOURS)} classes" if len(curves) > len(COLOURS) else None)
