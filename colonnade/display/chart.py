"""Draws a selection as a chart, with a panel for the selected set and one for each what-if question."""

import os
from collections.abc import Iterator, Mapping
from functools import partial

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from colonnade.display.drawing import BLUE, GREY, MOST_BARS, ORANGE, Panel, bars, height_of, short, styled
from colonnade.display.selection import label
from coordinator.api.answers import Selection
from coordinator.api.signatures import public
from coordinator.api.wording import METRICS, number
from coordinator.selection.units import format_amount


@public()
def draw(selection: Selection, path: str | os.PathLike[str]) -> None:
    """Draw a selection, and the answers to its what-if questions, to a file.

    Parameters
    ----------
    selection : Selection
        What `select` returned, or the `selection` of a run's result.
    path : path
        The file to write or overwrite. Its suffix chooses the format: .svg, .png or .pdf.
    """
    panels = list(Panels(selection).all())
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    with styled():
        figure, heights = Figure(dpi=130, layout="constrained"), [0.0] * rows
        grid = figure.add_gridspec(rows, columns)
        for position, panel in enumerate(panels):
            panel(axes := figure.add_subplot(grid[position]))
            heights[position // columns] = max(heights[position // columns], height_of(axes))
        grid.set_height_ratios(heights)
        figure.set_size_inches(6 * columns, sum(heights) + 0.8 * rows)
        figure.savefig(path)


class Panels:
    def __init__(self, selection: Selection) -> None:
        self._selection = selection

    def all(self) -> Iterator[Panel]:
        selection = self._selection
        for resource, points in selection.curves.items():
            yield partial(self._gain_curve, resource)
            if any(point.best and point.best.validation for point in points):
                yield partial(self._validation_curve, resource)
        if selection.trade:
            yield self._trade
        if selection.least:
            yield self._least
        if selection.worth:
            added = {each.name: each.gain_added or 0 for each in selection.worth}
            yield partial(bars, "What each is worth", "gain added", added)
            yield self._savings
        if selection.returns:
            yield self._returns
        if lost := {each.feature: each.gain_lost or 0 for each in selection.why if each.added}:
            yield partial(bars, "What forcing a feature in would cost", "gain lost", lost)
        top = sorted(selection.selected, key=lambda row: -row.gain)[:MOST_BARS]
        part = f": the top {MOST_BARS} of {len(selection.selected):,}" if len(selection.selected) > MOST_BARS else ""
        yield partial(bars, f"Selected{part}", "gain", {label(row): row.gain for row in top})
        if selection.capacities:
            yield self._usage

    def _amount(self, resource: str, amount: float) -> str:
        return format_amount(amount, self._selection.units.get(resource, ""))

    def _scale(self, axis: Axis, resource: str) -> None:
        axis.set_label_text(short(resource))
        axis.set_major_locator(MaxNLocator(5))
        axis.set_major_formatter(FuncFormatter(lambda amount, _: self._amount(resource, float(f"{amount:.12g}"))))

    def _gain_curve(self, resource: str, axes: Axes) -> None:
        selection = self._selection
        points = {point.capacity: point.best.gain for point in selection.curves[resource] if point.best}
        axes.plot(list(points), list(points.values()), "o-", color=BLUE, markersize=4)
        if resource in selection.capacities:
            axes.plot(selection.capacities[resource], selection.gain, "D", color=ORANGE, label="given capacity")
            axes.legend(frameon=False, loc="lower right")
        axes.set(title=f"Gain against {short(resource)}", ylabel="gain")
        self._scale(axes.xaxis, resource)

    def _validation_curve(self, resource: str, axes: Axes) -> None:
        points = {
            p.capacity: p.best.validation for p in self._selection.curves[resource] if p.best and p.best.validation
        }
        metric = next(iter(next(iter(points.values()))))
        values, errors = ([each[key] for each in points.values()] for key in (metric, "standard_error"))
        axes.errorbar(list(points), values, errors, fmt="o-", color=BLUE, ecolor=GREY, markersize=4)
        axes.set(title=f"Validation against {short(resource)}", ylabel=f"{METRICS[metric]} ± one standard error")
        self._scale(axes.xaxis, resource)

    def _trade(self, axes: Axes) -> None:
        selection, trade = self._selection, self._selection.trade
        assert trade
        amounts = ([point.usage[resource] for point in trade.points] for resource in trade.resources)
        axes.plot(*amounts, "o-", color=BLUE, markersize=4)
        axes.plot(*(selection.usage[resource] for resource in trade.resources), "D", color=ORANGE, label="selected")
        axes.legend(frameon=False)
        axes.set_title(f"Capacities that reach a gain of {number(selection.target or 0)}")
        for axis, resource in zip((axes.xaxis, axes.yaxis), trade.resources, strict=True):
            self._scale(axis, resource)

    def _least(self, axes: Axes) -> None:
        selection = self._selection
        amounts = {(name, name): outcome.usage[name] for name, outcome in selection.least.items()}
        self._shares(f"The least that reaches a gain of {number(selection.target or 0)}", amounts, axes)

    def _savings(self, axes: Axes) -> None:
        saved = {(f"{w.name}: {name}", name): each for w in self._selection.worth for name, each in w.saved.items()}
        self._shares("Capacity saved at equal gain", saved, axes)

    def _usage(self, axes: Axes) -> None:
        selection = self._selection
        used = {
            (f"{name} (binds)" if name in selection.binding else name, name): selection.usage[name]
            for name in selection.capacities
        }
        self._shares("Capacity used", used, axes)

    def _shares(self, title: str, amounts: Mapping[tuple[str, str], float], axes: Axes) -> None:
        """Draw amounts that are keyed by (label, resource). Units differ, so each bar shows a share of the capacity."""
        whole = {**self._selection.usage, **self._selection.capacities}
        shares = {name: 100 * each / (whole[of] or each or 1) for (name, of), each in amounts.items()}
        texts = [f"{self._amount(of, each)} of {self._amount(of, whole[of])}" for (_, of), each in amounts.items()]
        bars(title, "% of the capacity", shares, axes, texts)

    def _returns(self, axes: Axes) -> None:
        returns = {}
        for each in self._selection.returns:
            for amount, rate in ((each.unit, each.gain_per_money), (each.further, each.further_gain_per_money)):
                returns[f"{each.resource}: next {self._amount(each.resource, amount)}"] = rate
        bars("Return on more capacity", "gain / price", returns, axes)
