"""Panels stacked in figures that are one column of a paper wide, with their legend below.

Sizes are in inches and are set here, since matplotlib's automatic layout would take longer than the drawing.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import matplotlib as mpl
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from ptbench.files import replacing
from ptbench.report.figures.styles import Style
from ptbench.report.wording import folded

WIDTH = 3.25
LEFT, RIGHT, BELOW = 0.5, 0.1, 0.42
TITLE_POINTS, SMALL_POINTS = 8, 7
TITLE_LINE, SMALL_LINE = 0.14, 0.129
HANDLE = 0.45  # with the spaces around it
FONT = "DejaVu Sans"  # comes with matplotlib, so figures are the same everywhere

RC = {
    **sns.axes_style("whitegrid", {"grid.color": "0.9", "axes.edgecolor": "0.4", "font.family": FONT}),
    **sns.plotting_context("paper"),
    **dict.fromkeys(["axes.titlesize", "axes.labelsize"], TITLE_POINTS),
    **dict.fromkeys(["xtick.labelsize", "ytick.labelsize", "legend.fontsize"], SMALL_POINTS),
    **{"axes.spines.top": False, "axes.spines.right": False, "axes.linewidth": 0.6, "grid.linewidth": 0.5},
    **{"xtick.major.pad": -2, "ytick.major.pad": -2, "axes.titlepad": 4, "axes.titley": 1, "axes.labelpad": 3},
    **{"lines.linewidth": 1.1, "lines.markersize": 4, "lines.markeredgewidth": 0.7},
    "axes.formatter.useoffset": False,
    "text.parse_math": False,  # labels are text
    "pdf.fonttype": 42,  # publishers refuse Type 3
}


@dataclass(frozen=True, kw_only=True)
class Panel:
    title: str
    paint: Callable[[Axes], None]
    legend: dict[str, Style] = field(default_factory=dict)
    marks: dict[str, Style] = field(default_factory=dict)  # the legend's entries that are not labels
    height: float = 1.55
    left: float = LEFT


@dataclass(frozen=True)
class Plot:
    """One kind of figure. `sheets` has the panels of each of its files, and makes them only when asked."""

    name: str
    title: str
    caption: str
    sheets: Iterable[Sequence[Panel]]
    most: int = 4  # files


def draw(panels: Sequence[Panel], note: str, path: Path) -> None:
    """The PNG is written last and in one step, so that where it exists, both files are whole."""
    with mpl.rc_context(RC), replacing(path.with_suffix(".png")) as png:
        figure = lay_out(panels, note)
        figure.savefig(path.with_suffix(".pdf"), metadata={"CreationDate": None})
        figure.savefig(png, dpi=200)


def lay_out(panels: Sequence[Panel], note: str) -> Figure:
    titles = [fold(panel.title, WIDTH - 0.15, TITLE_POINTS) for panel in panels]
    heads = [0.08 + TITLE_LINE * _lines(title) if title else 0.03 for title in titles]
    legend = {name: style for panel in panels for name, style in panel.legend.items()}
    legend |= {name: style for panel in panels for name, style in panel.marks.items()}
    names = [fold(style.name or name, WIDTH - HANDLE - 0.05) for name, style in legend.items()]
    columns = max(int(WIDTH / (HANDLE + max(map(inches, names), default=0))), 1)
    note = fold(note, WIDTH - 0.1)
    foot = SMALL_LINE * (math.ceil(sum(map(_lines, names)) / columns) + _lines(note) * bool(note)) + 0.09
    top = height = sum(head + panel.height + BELOW for head, panel in zip(heads, panels, strict=True)) + foot
    figure, left = Figure((WIDTH, height)), max(panel.left for panel in panels)
    for panel, title, head in zip(panels, titles, heads, strict=True):
        figure.text(0.5, (top - 0.04) / height, title, ha="center", va="top", fontsize=TITLE_POINTS)
        top -= head + panel.height
        panel.paint(
            figure.add_axes((left / WIDTH, top / height, (WIDTH - left - RIGHT) / WIDTH, panel.height / height))
        )
        top -= BELOW
    if legend:
        spacing = {"handlelength": 2.6, "handletextpad": 0.5, "columnspacing": 1.2, "labelspacing": 0.3, "borderpad": 0}
        box = figure.legend(
            [_handle(style) for style in legend.values()],
            ["label"] * len(legend),
            loc="upper center",
            bbox_to_anchor=(0.5, top / height),
            ncols=columns,
            frameon=False,
            borderaxespad=0,
            **spacing,
        )
        for text, name in zip(box.get_texts(), names, strict=True):
            text.set_text(name)  # set afterwards, since a legend drops labels that begin with an underscore
    figure.text(0.5, 0.03 / height, note, ha="center", va="bottom", fontsize=SMALL_POINTS, color="0.35")
    return figure


def _handle(style: Style) -> Line2D:
    """Dashes of no ink stand for a marker alone."""
    face = "none" if style.hollow else style.color
    return Line2D([], [], color=style.color, marker=style.marker, dashes=style.dashes, markerfacecolor=face)


def _lines(text: str) -> int:
    return text.count("\n") + 1


@functools.lru_cache(4096)
def inches(text: str, points: float = SMALL_POINTS) -> float:
    font = FontProperties(family=FONT, size=points)
    widths = (text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n"))
    return float(max(widths)) / 72


def fold(text: str, room: float, points: float = SMALL_POINTS) -> str:
    """A character that the font lacks becomes its number, or two labels could be drawn as the same empty boxes."""
    font, width = get_font(findfont(FONT)), functools.partial(inches, points=points)
    lines = (
        "".join(each if font.get_char_index(ord(each)) else f"[U+{ord(each):04X}]" for each in line)
        for line in text.splitlines()
    )
    return "\n".join(part for line in lines for part in folded(line, width, room))
