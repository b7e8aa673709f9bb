"""Predictions beside true labels, and their chart."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from colonnade.display.drawing import BLUE, COLOURS, MOST_BARS, ORANGE, legend, short, styled
from coordinator.api.wording import METRICS, number
from optimizer.arrays import Floats
from optimizer.evaluation.metrics import Metrics

_MOST_POINTS = 5000


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns."""

    label: str
    classes: Sequence[str]
    true: Floats
    """Each labelled row's number, or its position in `classes`: one past the end for a class that the model lacks."""
    predicted: Floats
    """Likewise, except that for two classes it is the positive one's probability."""
    metrics: Metrics | None

    def draw(self, file: str | os.PathLike[str]) -> None:
        """Chart the predictions against the truth.

        Parameters
        ----------
        file : path
            Where to save the chart. Its suffix chooses the format.
        """
        with styled():
            figure = Figure((6, 5), dpi=130, layout="constrained")
            axes, classes = figure.add_subplot(), len(self.classes)
            (_confusion if classes > 2 else _overlap if classes else _scatter)(self, axes)
            score = f", {METRICS[self.metrics.name]} {number(self.metrics.value)}" if self.metrics else ""
            axes.set_title(f"{short(self.label)}: {len(self.true):,} rows{score}")
            figure.savefig(Path(file))


def _scatter(compared: Comparison, axes: Axes) -> None:
    every = len(compared.true) // _MOST_POINTS + 1
    axes.plot(compared.true[::every], compared.predicted[::every], ".", color=BLUE, alpha=0.4, markeredgewidth=0)
    axes.axline((float(compared.true[0]),) * 2, slope=1, color=ORANGE, linewidth=1)
    axes.set(xlabel=f"true (one row in {every:,} is drawn)" if every > 1 else "true", ylabel="predicted")


def _overlap(compared: Comparison, axes: Axes) -> None:
    for k, (name, colour) in enumerate(zip(compared.classes, COLOURS, strict=False)):
        counts, edges = np.histogram(compared.predicted[compared.true == k], 20, (0, 1))
        axes.stairs(counts, edges, fill=True, color=colour, alpha=0.55, label=f"truly {short(name)}")
    axes.set(xlabel=f"predicted probability of {short(compared.classes[1])}", ylabel="rows")
    legend(axes)


def _confusion(compared: Comparison, axes: Axes) -> None:
    names = [short(name) for name in compared.classes]
    if (compared.true == len(compared.classes)).any():
        names.append("(other)")
    counts = np.zeros((len(compared.classes), len(names)), int)
    np.add.at(counts, (compared.predicted.astype(int), compared.true.astype(int)), 1)
    axes.imshow(counts, cmap="Blues", origin="lower", aspect="auto")
    axes.set(xlabel="true", ylabel="predicted")
    every = -(-len(names) // (2 * MOST_BARS))
    axes.set_xticks(range(0, len(names), every), names[::every], rotation=45, ha="right")
    axes.set_yticks(range(0, len(counts), every), names[: len(counts) : every])
    for (row, column), rows in np.ndenumerate(counts) if len(names) <= MOST_BARS else ():
        axes.text(column, row, f"{rows:,}", ha="center", va="center", color="w" if 2 * rows > counts.max() else "k")
