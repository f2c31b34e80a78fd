"""What a caption says of a table's protocol and of its marks."""

from collections.abc import Sequence

import pandas as pd

from ptbench.report.document import Bold
from ptbench.report.frames import is_true
from ptbench.report.tables.cells import Cells
from ptbench.report.wording import notes, protocol, sentences


def caption(rows: pd.DataFrame, lines: Sequence[Cells], *own: object) -> str:
    return sentences(
        protocol(rows),
        any("±" in text for line in lines for text in line.texts.values())
        and "Cells are the mean ± its standard error over seeds.",
        _bold(lines),
        *own,
        any(line.first["over"] for line in lines) and "Rows over budget are charged in full, and are not ranked.",
        notes(rows),
    )


def _bold(lines: Sequence[Cells]) -> str:
    if not any(isinstance(text, Bold) for line in lines for text in line.texts.values()):
        return ""
    seeds = {line.sound for line in lines if line.sound and not line.first["over"]}
    return sentences(
        "Bold is the best of a budget; with one seed, nothing is tested."
        if seeds == {1}
        else "Bold is the best of a budget, and whatever a paired t-test cannot tell from it (5%, Holm-corrected).",
        1 in seeds and len(seeds) > 1 and "A row that shares fewer than two seeds with the best is not tested.",
        any(line.diverged and line.sound for line in lines) and "A row with a diverged seed is not ranked.",
    )


def tuning(rows: pd.DataFrame) -> str:
    return sentences(
        rows["tuning_epochs"].notna().any() and "Tuned rates were chosen on validation images, with other seeds.",
        rows["lr_at_edge"].map(is_true).any()
        and "A rate marked edge was the last of a grid at its largest size, so a better may lie beyond.",
    )
