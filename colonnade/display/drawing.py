"""The style, the colours and the bar chart that all charts share."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from os.path import commonprefix
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes

from colonnade.display.text import printable
from coordinator.api.wording import number

BLUE, ORANGE, GREY = "#2b6cb0", "#dd6b20", "#a0aec0"
COLOURS = (BLUE, ORANGE, "#2f855a", "#805ad5", "#c53030", "#319795", "#b7791f", "#d53f8c", "#4a5568", "#63b3ed")
FEWEST_BARS, MOST_BARS = 3, 15
_LONGEST_NAME = 36
_STYLE: Any = {
    "text.parse_math": False,  # Names come from users' files, so a $ in one is not mathematics.
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "axes.titlesize": 11,
    "font.size": 9,
}

Panel = Callable[[Axes], None]


@contextmanager
def styled() -> Iterator[None]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # An SVG viewer has fonts of its own.
        yield


def height_of(axes: Axes) -> float:
    """Return the height that a panel needs in inches, without its title and labels."""
    return 0.26 * max(len(axes.patches), FEWEST_BARS) if axes.yaxis_inverted() else 2.8


def bars(title: str, measure: str, values: Mapping[str, float], axes: Axes, texts: list[str] | None = None) -> None:
    drawn = axes.barh(range(len(values)), list(values.values()), 0.6, color=BLUE)
    axes.bar_label(drawn, texts or [*map(number, values.values())], padding=3)
    labels = [*map(short, values)]
    axes.set_yticks(range(len(values)), labels if len({*labels}) == len(labels) else _told_apart([*values]))
    axes.margins(x=0.4 if texts else 0.3)
    axes.set(title=title, xlabel=measure, ylim=(max(len(values), FEWEST_BARS) - 0.4, -0.6))
    if min(values.values(), default=0) >= 0:
        axes.set_xlim(left=0)


def _told_apart(names: list[str]) -> list[str]:
    """Shorten long names that differ only in the middle, keeping the part where each differs from its closest match."""
    starts = [max(len(commonprefix([name, other])) for other in names if other != name) for name in names]  # noqa: RUF071
    return [
        printable(name if len(name) <= _LONGEST_NAME else f"…{name[max(start - 12, 0) :][: _LONGEST_NAME - 2]}…")
        for name, start in zip(names, starts, strict=True)
    ]


def short(text: str) -> str:
    """Shorten a long name by replacing its middle with an ellipsis."""
    text, half = printable(text), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[-half:]}"


def legend(axes: Axes, title: str | None = None) -> None:
    """Given no labels, Matplotlib would pass over a name that starts with an underscore."""
    named = [each for each in (*axes.lines, *axes.patches) if not str(each.get_label()).startswith("_child")]
    if named := [each for each in named if each.get_label()][: len(COLOURS)]:
        labels = [str(each.get_label()) for each in named]
        axes.legend(named, labels, edgecolor="#e2e8f0", title=title, ncols=1 + (len(named) > 5), fontsize=8)
