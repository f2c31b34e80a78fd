"""The columns of summary.csv that say how a row was trained."""

import pandas as pd

from ptbench.report.frames import LISTS, OPTIONAL_NUMBERS, OPTIONAL_TEXT
from ptbench.results.csv_files import SUMMARY_COLUMNS, is_number

REQUIRED = ("kind", "members", "optimizer", "lr", "schedule", "weight_decay", "batch_size", "augment", "precision")
ADDED_BY_READING = ("ok", "over", "ranked", "folder", *LISTS)


def settings(rows: pd.DataFrame) -> pd.DataFrame:
    """As text that is the same however a spreadsheet has spelt it. An unknown column is some method's own key."""
    others = rows.columns.difference([*SUMMARY_COLUMNS, *OPTIONAL_NUMBERS, *OPTIONAL_TEXT, *ADDED_BY_READING])
    return rows[[*REQUIRED, *others]].apply(lambda cells: cells.map({cell: _plain(cell) for cell in cells.unique()}))


def _plain(cell: str | float) -> str:
    text = str(cell)
    return f"{float(text):.9g}" if is_number(text) else text.lower() if text.lower() in ("true", "false") else text
