"""`ptbench store`: the disk that runs take, and removing their weights."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import Timeout
from rich.filesize import decimal

from ptbench.errors import BadInput, unknown
from ptbench.report.document import Table
from ptbench.report.formats.terminal import print_table
from ptbench.results.csv_files import Line, read_lines
from ptbench.store import layout

SETTING = ("dataset", "model", "seed")  # runs are shared only among rows that agree in these
LISTING_FILES = ("summary", "trials", "superseded", "superseded_trials")
KINDS = ("Weights", "Logits", "Unfinished", "Other")


def show(results: Path) -> None:
    sizes = {folder.name: _sizes(folder) for folder in _run_folders(results)}
    groups = {name: _keys(lines) for name, lines in _written(results).items()}
    others = {"In no written row": sizes.keys() - set().union(*groups.values()), "All": set(sizes)}

    def cells(name: str, keys: set[str]) -> list[str]:
        stored = [sizes[key] for key in keys & sizes.keys()]
        totals = [sum(each[kind] for each in stored) for kind in KINDS]
        return [name, f"{len(stored):,}", *map(decimal, [*totals, sum(totals)])]

    print_table(
        Table(
            title=f"{results / 'runs'}, format {layout.FORMAT}",
            caption="A run that several suites share counts in each.",
            headers=["Suite", "Runs", *KINDS, "Total"],
            groups={"": [cells(*group) for group in [*groups.items(), *others.items()]]},
        )
    )


def remove_weights(results: Path, suites: Sequence[str], everything: bool) -> None:
    """Of the finished runs of these suites, or of any. Unless `everything`, none that an open row may yet need."""
    folders, written = _run_folders(results), _written(results)
    if strangers := [name for name in suites if name not in written]:
        raise BadInput(f"{results}: {unknown('suite', strangers[0], written)}")
    lines = [line for each in written.values() for line in each]
    chosen = {each.name for each in folders} if everything else _keys(lines)
    if suites:
        chosen &= _keys(line for name in suites for line in written[name])
    kept = _keys(line for name in written if suites and name not in suites for line in written[name])
    if not everything:
        unfinished = {_setting(line) for path in results.glob("*/unfinished.csv") for line in read_lines(path, SETTING)}
        kept |= _keys(line for line in lines if _setting(line) in unfinished)
    freed = [_remove(folder) for folder in folders if folder.name in chosen and folder.name not in kept]
    print(f"Removed the weights of {sum(map(bool, freed)):,} runs, which frees {decimal(sum(freed))}.")
    if left := sum(bool(_sizes(folder)["Weights"]) for folder in folders if not suites or folder.name in chosen):
        hint = "" if everything else " Add --all to remove those for unfinished rows, or for none, too."
        print(f"{left:,} runs keep theirs, since they are in training or other rows may need them.{hint}")


def _remove(folder: Path) -> int:
    """Returns the bytes freed."""
    freed = 0
    with suppress(Timeout), layout.lock(folder):
        if (folder / layout.RECORD).exists() and not (folder / layout.STATE).exists():
            for path in list(folder.glob("*.safetensors")):
                freed += path.stat().st_size
                path.unlink()
    return freed


def _run_folders(results: Path) -> list[Path]:
    if not (results / "runs").is_dir():
        raise BadInput(f"{results} has no folder runs; --results says where the results are")
    return layout.run_folders(results / "runs")


def _written(results: Path) -> dict[str, list[Line]]:
    """By suite, every row and trial that it has had."""
    return {
        path.parent.name: [
            line for name in LISTING_FILES for line in read_lines(path.with_name(f"{name}.csv"), (*SETTING, "runs"))
        ]
        for path in sorted(results.glob("*/summary.csv"))
    }


def _keys(lines: Iterable[Line]) -> set[str]:
    return {key for line in lines for key in f"{line['runs']} {line.get('twin_run', '')}".split()}


def _setting(line: Line) -> tuple[str, ...]:
    return tuple(line[column] for column in SETTING)


def _sizes(folder: Path) -> Counter[str]:
    sizes: Counter[str] = Counter()
    for file in os.scandir(folder):
        kind = {"safetensors": "Weights", "npy": "Logits"}.get(file.name.rpartition(".")[2], "Other")
        with suppress(FileNotFoundError):  # a command may be training there
            sizes["Unfinished" if file.name.endswith(layout.STATE) else kind] += file.stat().st_size
    return sizes
