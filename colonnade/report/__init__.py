"""The report: one HTML file with its charts inside, which runs no script and asks the network for nothing."""

import io
from collections.abc import Callable
from datetime import date
from functools import partial
from importlib.metadata import version
from typing import Any

import jinja2
from markupsafe import Markup
from matplotlib.figure import Figure

from colonnade.display import findings, fits, text
from colonnade.display.chart import Panels
from colonnade.display.drawing import Panel, height_of, styled
from colonnade.display.selection import SelectionText
from coordinator.api import wording
from coordinator.api.jobs import Job
from coordinator.api.results import RankResult, RunResult

_WIDTH = 4.4  # Inches. Two fit beside each other on a laptop, and one is still legible on a phone.
_ABOVE, _BELOW, _RIGHT = 0.3, 0.5, 0.15


def page(job: Job, result: RankResult, simulated: bool) -> str:
    def chart(panel: Callable[..., None]) -> Markup:
        return _svg(partial(panel, result))

    selection = result.selection if isinstance(result, RunResult) else None
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printable,
    )
    with styled():
        return (
            templates.get_template("report.html")
            .render(
                job=job,
                result=result,
                run=result if isinstance(result, RunResult) else None,
                simulated=simulated,
                made=f"Colonnade {version('colonnade')}, {date.today()}",
                findings=findings,
                fits=fits,
                text=text,
                wording=wording,
                chart=chart,
                capacity_charts=[*map(_svg, Panels(selection).all())] if selection else [],
                capacity_text=SelectionText(selection, None).sections() if selection else [],
            )
            .lstrip()
        )


def _svg(panel: Panel) -> Markup:
    """Matplotlib escapes the text. The margins are set here, since a layout engine would draw everything twice."""
    figure, drawing = Figure(), io.StringIO()
    panel(axes := figure.add_axes((0, 0, 1, 1)))
    height, left = height_of(axes), 0.75
    if axes.yaxis_inverted():
        left = 0.2 + 0.075 * max((len(label.get_text()) for label in axes.get_yticklabels()), default=0)
    width, whole = max(_WIDTH, left + 2.3), height + _ABOVE + _BELOW
    figure.set_size_inches(width, whole)
    axes.set_position((left / width, _BELOW / whole, (width - left - _RIGHT) / width, height / whole))
    title = axes.get_title("left")
    axes.set_title("")
    figure.text(0.01, 1 - 0.2 / whole, title, fontsize=11, weight="bold")
    figure.savefig(drawing, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
    svg = drawing.getvalue()
    return Markup('<figure role="img" aria-label="{}">{}</figure>').format(title, Markup(svg[svg.index("<svg") :]))


def _printable(value: Any) -> Any:
    return text.printable(value) if type(value) is str else value
