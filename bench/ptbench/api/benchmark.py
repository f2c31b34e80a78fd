"""A suite and its folders, for a notebook."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, Unpack

from ptbench import own_code
from ptbench.errors import BadInput, Exit, RunFailed
from ptbench.request import Request
from ptbench.results.csv_files import ROW_NAME, SUMMARY_COLUMNS, read_lines

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    from numpy.typing import NDArray
    from torch import Tensor

    from ptbench.api.network import Ensemble

    Row: TypeAlias = pd.Series | Mapping[str, Any] | None

Folder = str | os.PathLike[str] | None

# These may look like numbers.
TEXT_COLUMNS = (
    *("dataset", "model", "method", "reference", "note"),
    *("config", "runs", "execution", "twin_run", "model_code", "corrupted_data"),
)


class Slice(TypedDict, total=False):
    """As `--only`. Several values of one key are alternatives."""

    dataset: str | Sequence[str]
    model: str | Sequence[str]
    method: str | Sequence[str]
    budget: int | Sequence[int]
    seed: int | Sequence[int]


class Benchmark:
    """The arguments are those of `ptbench run`, with `changes` for `--set`. Bad input raises `ptbench.BadInput`.

    A row is given as a row of `summary()`, or by enough keywords to leave one.
    """

    def __init__(
        self,
        suite: str | os.PathLike[str],
        *,
        data: Folder = None,
        results: Folder = None,
        reports: Folder = None,
        changes: Mapping[str, Any] | None = None,
        name: str | None = None,
    ) -> None:
        overrides = [f"{key}={_as_typed(value)}" for key, value in (changes or {}).items()]
        folders = _folder(data, "data"), _folder(results, "results")
        self._request = Request(suite=str(suite), data=folders[0], results=folders[1], overrides=overrides, name=name)
        self._reports = _folder(reports, "reports")
        own_code.look_again()
        self._name = self._request.load_suite().name

    def run(
        self, *, device: str = "auto", time_limit: str | float | None = None, quiet: bool = False, **only: Unpack[Slice]
    ) -> pd.DataFrame:
        """Train what is missing, render the report and return `summary()`. Raises `ptbench.RunFailed` if a run does.

        The command has a process of its own, so it sees files as they are now, and leaves this one's state alone.
        """
        request = self._sliced(None, only)
        options = {"data": request.data, "results": request.results, "reports": self._reports, "device": device}
        options |= {"name": request.name, "time-limit": time_limit}
        arguments = [f"--{key}={value}" for key, value in options.items() if value is not None]
        arguments += [*(f"--set={each}" for each in request.overrides), *(f"--only={each}" for each in request.only)]
        status, lines = _execute(["run", *arguments, "--", str(request.suite)], quiet)
        if status == Exit.BAD_INPUT:
            raise BadInput(lines[-1].strip().removeprefix("error: "))
        if status not in (Exit.COMPLETE, Exit.UNFINISHED):
            trouble = [line for line in lines if "failed" in line or line.startswith("error: ")] or lines[-20:]
            raise RunFailed(f"ptbench ended with status {status}; summary() has the finished rows\n{''.join(trouble)}")
        return self.summary()

    def summary(self) -> pd.DataFrame:
        """The folder's summary.csv: the rows of every slice that has finished."""
        import pandas as pd

        lines = read_lines(self._request.results / self._name / "summary.csv", SUMMARY_COLUMNS)
        frame = pd.DataFrame(lines, columns=None if lines else SUMMARY_COLUMNS)
        for column in frame.columns.difference(TEXT_COLUMNS):
            if (cells := frame[column].str.lower()).isin(["true", "false"]).all():
                frame[column] = cells == "true"
            else:
                with suppress(ValueError):
                    frame[column] = pd.to_numeric(frame[column])
        return frame

    def logits(self, row: Row = None, /, **only: Unpack[Slice]) -> NDArray[np.float32]:
        """Members x images x classes, on the images that the row was scored on."""
        from ptbench.api import stored

        return stored.find(self._sliced(row, only)).logits()

    def ensemble(self, row: Row = None, /, **only: Unpack[Slice]) -> Ensemble:
        """The trained members as one network that normalises its input, on the CPU and in evaluation mode."""
        from ptbench.api import stored

        return stored.find(self._sliced(row, only)).ensemble()

    def images(self, row: Row = None, /, **only: Unpack[Slice]) -> tuple[Tensor, Tensor]:
        """Those that the row is scored on, as uint8 N x C x H x W, and their labels."""
        from ptbench.api import stored

        return stored.images(self._sliced(row, only))

    def _sliced(self, row: Row, only: Slice) -> Request:
        keys = ({} if row is None else {key: row[key] for key in ROW_NAME}) | dict(only)
        lists = {key: each if isinstance(each, list | tuple | range) else [each] for key, each in keys.items()}
        return replace(self._request, only=[f"{key}={value}" for key, values in lists.items() for value in values])


def _folder(given: Folder, default: str) -> Path:
    return Path(given or os.environ.get(f"PTBENCH_{default.upper()}") or default)


def _as_typed(value: Any) -> str:
    """JSON writes numbers, truth values and lists as TOML does."""
    return (
        value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=lambda each: each.tolist())
    )


def _execute(arguments: list[str], quiet: bool) -> tuple[int, list[str]]:
    """Returns the command's exit status and its lines. They pass through `print`, or a notebook would not show them."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(each or "." for each in sys.path), "PYTHONUTF8": "1"}
    lines = []
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "ptbench", *arguments],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    ) as command:
        try:
            for line in command.stdout or ():
                lines.append(line)
                print("" if quiet else line, end="", flush=True)
        except KeyboardInterrupt:
            command.terminate()  # it writes the finished rows first
            command.communicate()
            raise
    return command.returncode, lines
