"""One or several results folders as one set of rows."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ptbench.describe.keys import digest
from ptbench.errors import BadInput, unknown
from ptbench.files import digest_files
from ptbench.report.clashes import check_poolable
from ptbench.report.frames import (
    LINE,
    LISTS,
    ROW,
    SETTING,
    read_curves,
    read_predictions,
    read_summary,
    read_trials,
    read_unfinished,
    row_name,
)
from ptbench.report.wording import counted, listed, setting_name
from ptbench.suites.slices import select, written_names

FILES = ("summary", "curves", "trials", "predictions", "unfinished")


class Results(NamedTuple):
    summary: pd.DataFrame  # finished rows with their predictions, then the unfinished ones of the same settings
    curves: pd.DataFrame
    trials: pd.DataFrame
    remarks: list[str]  # on what is missing or left out
    fingerprint: str  # of the files, and of the choices made of them


def read_results(folders: Sequence[Path], reference: str | None = None, only: Sequence[str] = ()) -> Results:
    """A row that is in several folders counts once, as it stands in the first."""

    def read(reader: Callable[[Path], pd.DataFrame]) -> pd.DataFrame:
        frames = [reader(folder).assign(folder=number) for number, folder in enumerate(folders)]
        return _joined([frame for frame in frames if len(frame)] or frames[:1])

    files = [digest_files(path for name in FILES if (path := folder / f"{name}.csv").is_file()) for folder in folders]
    every, planned = read(read_summary), read(read_unfinished)
    if every.empty:
        raise BadInput(f"{folders[0] / 'summary.csv'} has no finished rows yet")
    remarks = [] if only else list(_unlisted(every[~every["folder"].isin(planned["folder"])], folders))
    if only:
        every, planned = _sliced([every, planned], only, listed(folders))
    check_poolable(every, folders)

    finished = every.drop_duplicates(ROW)
    kept = finished.loc[finished["ok"], [*ROW, "folder"]]
    finished = finished.merge(read(read_predictions).merge(kept), how="left")
    unfinished = _joined([finished[ROW], planned]).drop_duplicates(ROW)[len(finished) :]
    images = finished[[*SETTING, "evaluate_on", "train_images", "scored_images"]].drop_duplicates(SETTING)
    begun = unfinished.merge(images).assign(status="unfinished", ok=False)
    summary = _joined([finished, begun]) if len(begun) else finished
    summary = summary.assign(reference=_reference(summary, reference), over=summary["epochs"] > summary["budget"])
    lines = (
        summary[LINE]
        .assign(over=summary["over"], diverged=summary["status"] == "diverged")
        .groupby(LINE)
        .transform("any")
    )
    # A line with a diverged seed is not ranked, since the mean of the others would flatter it.
    summary = summary.assign(over=lines["over"], ranked=summary["ok"] & ~lines["over"] & ~lines["diverged"])
    return Results(
        summary,
        curves=read(read_curves).merge(kept),
        trials=read(read_trials).merge(finished[[*LINE, "folder"]].drop_duplicates(LINE)),
        remarks=[*remarks, *_missing(finished, unfinished), *_repeated(every)],
        fingerprint=digest([files, reference, list(only)]),
    )


def _sliced(frames: list[pd.DataFrame], only: Sequence[str], origin: str) -> list[pd.DataFrame]:
    names = [[row_name(row) for row in frame[ROW].to_dict("records")] for frame in frames]
    chosen = set(select([name for each in names for name in each], written_names, only, origin))
    if chosen.isdisjoint(names[0]):
        raise BadInput(f"--only: no row of {origin} with {' and '.join(only)} is finished")
    return [frame.loc[[name in chosen for name in each]] for frame, each in zip(frames, names, strict=True)]


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Text that some frames lack is empty there."""
    joined = pd.concat(frames, ignore_index=True)
    uneven = [column for column in joined if column not in LISTS and not all(column in frame for frame in frames)]
    return joined.fillna(dict.fromkeys(joined[uneven].select_dtypes(exclude="number"), "")).copy()


def _reference(summary: pd.DataFrame, chosen: str | None) -> str:
    if chosen is None:
        return str(next(filter(None, summary["reference"]), ""))
    if chosen not in (labels := list(summary["method"].unique())):
        raise BadInput(f"--reference: {unknown('method', chosen, labels[:40], labels[40:])}")
    return chosen


def _missing(finished: pd.DataFrame, unfinished: pd.DataFrame) -> Iterator[str]:
    if len(unfinished):
        yield f"Only {len(finished):,} of {len(finished) + len(unfinished):,} rows are finished."
    begun = set(finished[SETTING].itertuples(index=False))
    if others := [each for each in unfinished[SETTING].itertuples(index=False) if each not in begun]:
        yield f"Nothing is finished on {listed(setting_name(name, model, ' with ') for name, model in others)}."


def _unlisted(rows: pd.DataFrame, folders: Sequence[Path]) -> Iterator[str]:
    """A folder without unfinished.csv can still tell how many rows it lacks."""
    for number, of_folder in rows.groupby("folder"):
        if len(of_folder) < (whole := of_folder["suite_rows"].max()):
            yield f"Only {len(of_folder):,} of the {whole:,.0f} rows of {folders[number].resolve().name} are finished."


def _repeated(rows: pd.DataFrame) -> Iterator[str]:
    """Copies of one training need no word, but another training of the same seed is dropped."""
    if again := rows.drop_duplicates([*ROW, "execution", "train_seconds"]).duplicated(ROW).sum():
        yield f"A later folder has another training of {counted(again, 'row')}. Only the first counts."
