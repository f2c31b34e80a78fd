"""`ptbench merge`: adding the runs and rows of other results folders to the local one. What is local stays."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from ptbench.errors import BadInput
from ptbench.files import replacing
from ptbench.report.frames import is_true
from ptbench.report.pooling import read_results
from ptbench.report.wording import counted
from ptbench.results import row_files
from ptbench.results.csv_files import (
    ROW_NAME,
    SUMMARY_COLUMNS,
    TRIAL_COLUMNS,
    UNFINISHED_COLUMNS,
    Line,
    Result,
    read_lines,
    write_lines,
)
from ptbench.results.trials import search_id
from ptbench.store import layout


def merge(others: Sequence[Path], results: Path) -> None:
    """Each of `others` is a results folder or one suite's. Everything is checked before anything is written."""
    suites: dict[Path, list[Path]] = defaultdict(list)
    runs = []
    layout.check_store(results / "runs")
    for other in others:
        summaries = sorted(other.glob("summary.csv")) or sorted(other.glob("*/summary.csv"))
        if not summaries and not (other / "runs").is_dir():
            raise BadInput(f"{other} has neither runs/ nor a summary.csv; give a results folder, or one suite's")
        for path in summaries:
            suites[results / path.parent.resolve().name].append(path.parent)
        runs += layout.run_folders(other / "runs")
    for local, folders in suites.items():
        _check([local, *folders])

    added = sum(_merge_run(folder, results / "runs" / folder.name) for folder in runs)
    print(f"{results / 'runs'}: added {counted(added, 'run')} of {len(runs):,}.")
    for local, folders in suites.items():
        with row_files.lock(local):
            _merge_trials(local, folders)
            before, after = _merge_rows(local, folders)
        print(f"{local}: added {counted(after - before, 'row')}, and now has {after:,}.")


def _check(folders: list[Path]) -> None:
    """Rows merge if they could be reported together."""
    if with_rows := [each for each in folders if read_lines(each / "summary.csv", SUMMARY_COLUMNS)]:
        try:
            read_results(with_rows)
        except BadInput as error:
            raise BadInput(f"nothing was merged: {error}") from error


def _merge_run(other: Path, local: Path) -> bool:
    """Whether the run is new here. Another execution of a run that has finished here adds nothing."""
    record = local / layout.RECORD
    with suppress(Timeout), layout.lock(local):  # a run that is in training here is left alone
        theirs = (other / layout.RECORD).read_bytes() if (other / layout.RECORD).exists() else None
        if (finished := record.exists()) and record.read_bytes() != theirs:
            return False
        files = [*other.glob("epoch*"), other / layout.MASKS, other / (layout.RECORD if theirs else layout.STATE)]
        missing = [each for each in files if each.is_file() and not (local / each.name).exists()]
        for path in missing:
            with replacing(local / path.name) as partial:
                shutil.copyfile(path, partial)
        if theirs and not finished:
            (local / layout.STATE).unlink(missing_ok=True)
        return bool(missing) and not finished
    return False


def _merge_rows(local: Path, others: list[Path]) -> tuple[int, int]:
    """Returns how many rows there were, and are."""
    rows: dict[tuple[str, ...], Result] = {}
    planned: dict[tuple[str, ...], Line] = {}
    counts = []
    for folder in (local, *others):
        for row in row_files.read_rows(folder, {}):
            rows.setdefault(_name(row.summary), row)
        for line in read_lines(folder / "unfinished.csv", UNFINISHED_COLUMNS):
            planned.setdefault(_name(line), line)
        counts.append(len(rows))
    row_files.write_rows(local, list(rows.values()), [line for name, line in planned.items() if name not in rows])
    for name, columns in {"superseded.csv": SUMMARY_COLUMNS, "superseded_trials.csv": TRIAL_COLUMNS}.items():
        row_files.append_new(local / name, columns, [line for each in others for line in read_lines(each / name, ())])
    return counts[0], counts[-1]


def _merge_trials(local: Path, others: list[Path]) -> None:
    """A search is taken whole, from the first folder that has finished it."""
    searches: dict[row_files.RowId, list[list[Line]]] = defaultdict(list)
    for folder in (local, *others):
        of_folder = defaultdict(list)
        for line in read_lines(folder / "trials.csv", TRIAL_COLUMNS):
            of_folder[search_id(line)].append(line)
        for name, lines in of_folder.items():
            searches[name].append(lines)
    best = [max(each, key=lambda lines: any(is_true(line["chosen"]) for line in lines)) for each in searches.values()]
    if best:
        write_lines(local / "trials.csv", TRIAL_COLUMNS, [line for lines in best for line in lines])


def _name(line: Line) -> tuple[str, ...]:
    return tuple(line[column] for column in ROW_NAME)
