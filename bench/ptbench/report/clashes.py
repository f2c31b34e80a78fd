"""Rows that must not be pooled."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ptbench.errors import BadInput
from ptbench.report.frames import LABEL, LINE, ROW, SETTING
from ptbench.report.settings import settings
from ptbench.report.wording import setting_name

OLDER_ROWS = ". If only one side records a setting, run the other's suite again, which trains nothing"


def check_poolable(rows: pd.DataFrame, folders: Sequence[Path]) -> None:
    """One folder can hold such rows too, if it was put together by hand."""
    _check_images(rows, folders)
    if len(pair := _clash(rows, ["model"], rows["model_code"])):
        raise BadInput(
            f"cannot pool {pair['model'].iloc[0]}, since its code differs between {_places(pair, folders)}. "
            "Report these folders separately"
        )
    if len(folders) > 1 or len(_clash(rows, LABEL, rows["label_config"])):
        _check_labels(rows, folders)


def _clash(rows: pd.DataFrame, keys: list[str], values: pd.Series) -> pd.DataFrame:
    """Two rows that agree in the keys and differ in their values, or none."""
    distinct = rows.assign(value=values, place=rows.index).drop_duplicates([*keys, "value"])
    later = distinct[distinct.duplicated(keys)][:1]
    return pd.concat([distinct.merge(later[keys])[:1], later])


def _places(pair: pd.DataFrame, folders: Sequence[Path]) -> str:
    return " and ".join(str(folders[each]) for each in pair["folder"])


def _check_images(rows: pd.DataFrame, folders: Sequence[Path]) -> None:
    if len(pair := _clash(rows, SETTING, rows["data"])):
        sides = (
            f"{folders[row.folder]} has {row.train_images:,.0f} training and {row.scored_images:,.0f} "
            f"{row.evaluate_on} images ({row.data})"
            for row in pair.itertuples()
        )
        raise BadInput(
            f"cannot pool {setting_name(*pair[SETTING].iloc[0])}, since the images differ: {', but '.join(sides)}. "
            "Report these folders separately"
        )


def _check_labels(rows: pd.DataFrame, folders: Sequence[Path]) -> None:
    """The hashes decide, and the columns say what differs. For rows without a hash, the columns decide too."""

    def of_folder(keys: list[str], values: pd.Series) -> pd.Series:
        """A folder's rows are of one suite, even where an older one of them has fewer columns."""
        return values.groupby([rows[key] for key in (*keys, "folder")]).transform("first")

    columns = settings(rows)
    columns_as_written = columns.assign(lr=columns["lr"].mask(rows["tuning_epochs"].notna(), "tune"))
    described = of_folder(LABEL, columns_as_written.drop(columns="members").agg(" ".join, axis=1))
    hashed = (rows["label_config"] != "").groupby([rows[key] for key in LABEL]).transform("all")
    for keys, values, shown in (
        (LABEL, rows["label_config"].where(hashed, described), columns_as_written),
        (LINE, of_folder(LINE, columns["lr"] + " " + columns["members"]), columns),  # these may follow the budget
        (ROW, rows["config"].mask(hashed, ""), columns),
    ):
        if len(pair := _clash(rows, keys, values)):
            first, second = (shown.loc[place] for place in pair["place"])
            changes = [
                f"{key} is {first[key] or 'not given'} and {second[key] or 'not given'}"
                for key in shown
                if first[key] != second[key]
            ]
            raise BadInput(
                f"cannot pool '{pair['method'].iloc[0]}' on {setting_name(*pair[SETTING].iloc[0])}, since its "
                f"configuration differs between {_places(pair, folders)}: "
                f"{'; '.join(changes) or 'its code differs, or how its settings are written'}. "
                "Give one of them another label, or report these folders separately"
                + ("" if hashed[pair["place"]].all() else OLDER_ROWS)
            )
