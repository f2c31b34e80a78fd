"""The end of a report: how its rows were made, where, and how to make them again."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ptbench.report.document import Section
from ptbench.report.frames import finished
from ptbench.report.tables.configuration import configuration_table
from ptbench.report.wording import listed

NO_COMMAND = "Some rows do not name the command that made them. Running their suite again adds it, and trains nothing."


def provenance(summary: pd.DataFrame, folders: Sequence[Path], options: Sequence[str]) -> list[Section]:
    """`options` are those of `ptbench report` that change what it says."""
    rows = finished(summary)
    facts = [f"{name.capitalize()}: {listed(rows[name])}" for name in ("hardware", "workers", "precision", "versions")]
    commands = list(filter(None, rows["suite_command"].unique()))
    unnamed = bool((rows["suite_command"] == "").any())
    if len(folders) > 1 or options or unnamed:
        places = [
            Path(*each.parts[-2:]) if each.is_absolute() else each for each in folders
        ]  # a path may name its author
        commands.append(shlex.join(["ptbench", "report", *map(str, places), *options]))
    return [
        Section(title="Configuration", tables=[configuration_table(summary)]),
        Section(title="Hardware and software", points=facts),
        Section(title="To reproduce", text=NO_COMMAND * unnamed, commands=commands),
    ]
