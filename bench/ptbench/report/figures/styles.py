"""Each label's colour, marker and dashes, which it keeps in every figure of a report."""

from collections import Counter
from itertools import cycle
from typing import NamedTuple

import pandas as pd
import seaborn as sns
from matplotlib.colors import to_hex

from ptbench.report.frames import finished
from ptbench.report.labels import split, with_optimizer

# Okabe and Ito's colours without their yellow, which is faint on white. The last four add no pair that is closer
# than theirs, in CAM02-UCS, with full deuteranopia, protanopia or tritanopia.
BLACK, BLUE, GREEN, VERMILION = "#000000", "#0072b2", "#009e73", "#d55e00"
ORANGE, SKY, PINK = "#e69f00", "#56b4e9", "#cc79a7"
INDIGO, WINE, BROWN, TAUPE = "#332288", "#882255", "#554400", "#ccbbaa"
GREY = "#999999"  # for marks that are no label's
MARKERS = {
    **{BLACK: "o", BLUE: "s", GREEN: "^", VERMILION: "D", ORANGE: "v", SKY: "P", PINK: "X"},
    **{WINE: "<", BROWN: ">", INDIGO: "p", TAUPE: "h"},
}
DASHES: list[tuple[float, ...]] = [(), (3.5, 1.5), (1, 1.2), (4, 1.2, 1, 1.2)]

# These have their colour in every report. Optimizers that the built-in suites never set beside an ensemble reuse some.
USUAL = {
    **{"single": BLACK, "independent": BLUE, "snapshot": GREEN, "prune_tune": VERMILION, "unpruned": ORANGE},
    **{"independent_full": SKY, "sgd": TAUPE, "momentum": INDIGO, "adam": PINK},
    **{"nesterov": BLACK, "momentum_ema": SKY, "adagrad": ORANGE, "rmsprop": WINE, "adamw": BROWN},
}

SPARE_FIRST = [WINE, SKY, BROWN, INDIGO, PINK, TAUPE, ORANGE, GREEN, BLUE, VERMILION, BLACK]

MOST_LINES = 16  # in a panel


class Style(NamedTuple):
    color: str
    marker: str
    dashes: tuple[float, ...] = ()
    hollow: bool = False
    name: str = ""  # in a legend, if not the label


class Styles(NamedTuple):
    of: dict[str, Style]  # by label, and by the name of a crowd
    colours: dict[str, str]  # by label: the colour of which its own may be a shade
    crowds: dict[str, str]  # by label: the one line that stands for its sweep, where there is no room for them all


def styles(summary: pd.DataFrame) -> Styles:
    labels = finished(summary)[["method", "kind", "optimizer"]].drop_duplicates("method")
    several_optimizers = labels["optimizer"].nunique() > 1
    sweeps: dict[str, dict[str, str]] = {}  # by the name that decides the colour: each label's text in a legend
    for label, kind, optimizer in labels.itertuples(index=False):
        name, point = split(label)
        named = sweeps.setdefault(optimizer if kind == "single" and "optimizer" in point else name, {})
        named[label] = with_optimizer(label, optimizer) if kind == "single" and several_optimizers else label

    found, taken = Styles({}, {}, {}), Counter[str]()
    for name, colour in _colours(list(sweeps)).items():
        points = sweeps[name]
        for (label, text), style in zip(points.items(), shades(colour, len(points), taken[colour]), strict=True):
            found.of[label], found.colours[label] = style._replace(name=text), colour
        if len(points) > len(DASHES) and len(labels) > MOST_LINES:
            found.crowds.update(dict.fromkeys(points, crowd := f"{name}[…]"))
            found.of[crowd] = variant(colour, taken[colour])._replace(name=f"{crowd}: median and range")
        taken[colour] += len(points)
    return found


def _colours(names: list[str]) -> dict[str, str]:
    """A sweep's points share their name's. If there are too few to go round, `sgd_long` first shares that of `sgd`."""
    colours = {name: USUAL[name] for name in names if name in USUAL}
    free = [colour for colour in SPARE_FIRST if colour not in colours.values()]
    if len(names) > len(colours) + len(free):
        for stem in sorted(colours, key=len, reverse=True):
            if kin := next((name for name in names if name.startswith(stem) and name not in colours), None):
                colours[kin] = colours[stem]
    return colours | dict(zip([name for name in names if name not in colours], cycle(free or SPARE_FIRST)))


def variant(colour: str, number: int) -> Style:
    """Lines of one colour differ in both marker and dashes."""
    markers = list(dict.fromkeys([MARKERS[colour], *MARKERS.values()]))
    return Style(colour, markers[number % len(markers)], DASHES[number % len(DASHES)])


def shades(colour: str, count: int, taken: int = 0) -> list[Style]:
    """For the lines of one method. More than dashes can tell apart also run from light to dark."""
    lines = [variant(colour, taken + number) for number in range(count)]
    if count <= len(DASHES):
        return lines
    ramp = sns.blend_palette(["white", colour, "black"], as_cmap=True)
    return [line._replace(color=to_hex(ramp(0.25 + 0.5 * place / (count - 1)))) for place, line in enumerate(lines)]
