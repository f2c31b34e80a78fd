"""The tables of cost-aware readings."""

import pandas as pd

from ptbench.report.document import Table
from ptbench.report.readings import Equivalents, Reach, Reading
from ptbench.report.tables.captions import caption
from ptbench.report.tables.cells import SCALED_NLL, figure, grouped, over_seeds
from ptbench.report.wording import counted, listed, notes, other_seeds, protocol, sentences, setting_name


def _text(reading: Reading, form: str) -> str:
    at, error, bound = reading.crossing
    return f"{bound} {at:g}" if bound else figure(at, error, form)


def _bounds(readings: list[Reading]) -> str:
    return sentences(
        any(each.crossing.bound for each in readings) and "A reading with ≤ or > is outside the measured range.",
        any(each.seeds > 1 and not each.crossing.bound for each in readings)
        and "A reading's ± is a jackknife standard error, given unless leaving out a seed puts it out of range.",
    )


def reach_table(rows: pd.DataFrame, reach: Reach) -> Table:
    spent = rows[rows["ok"]].drop_duplicates(["method", "epochs"]).sort_values("epochs").groupby("method")["epochs"]
    measured = spent.agg(lambda epochs: listed(epochs, 4))
    cells = [
        [label, measured[label], str(reading.seeds), _text(reading, ".1f")] for label, reading in reach.epochs.items()
    ]
    return Table(
        title=f"Epochs to reach {reach.single}: {setting_name(rows['dataset'].iloc[0], rows['model'].iloc[0])}",
        caption=sentences(
            protocol(rows),
            f"The charged epochs at which a method's mean accuracy first equals the {reach.accuracy:.2f}% that "
            f"{reach.single} has after {counted(reach.budget, 'epoch')}, paired by seed. It is interpolated, on a "
            "logarithmic scale, between the ends of separately scheduled budgets.",
            _bounds(list(reach.epochs.values())),
            notes(rows),
        ),
        headers=["Method", "Measured at", "Seeds", "Epochs to reach ↓"],
        groups={"": cells},
    )


def equivalents_table(rows: pd.DataFrame, equivalents: Equivalents) -> Table:
    rows = rows[rows["budget"].isin([budget for budget, _ in equivalents.networks]) & ~rows["over"]]
    lines, cells = list(over_seeds(rows, [SCALED_NLL])), []
    for line in lines:
        reading = equivalents.networks.get(line.name)
        networks = _text(reading, ".2f") + other_seeds(reading.seeds, line.sound) if reading else ""
        nll = line.texts[SCALED_NLL.column] or line.absence
        cells.append([line.first["method"], line.shared("epochs"), line.seeds, nll, networks])
    return Table(
        title=f"Deep-ensemble equivalent: {setting_name(rows['dataset'].iloc[0], rows['model'].iloc[0])}",
        caption=caption(
            rows,
            lines,
            "Networks is how many independent networks, each trained for the whole budget, give the same "
            f"temperature-scaled NLL. It is interpolated along the members of {listed(equivalents.yardsticks)}.",
            _bounds(list(equivalents.networks.values())),
        ),
        headers=["Method", "Epochs", "Seeds", SCALED_NLL.header, "Networks ↑"],
        groups=grouped(lines, cells),
    )
