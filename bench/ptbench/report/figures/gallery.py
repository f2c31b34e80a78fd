"""Every figure of a report, drawn into its folder."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import joblib
import matplotlib as mpl

from ptbench.files import digest_files
from ptbench.report.contests import Contest
from ptbench.report.document import Image, Section
from ptbench.report.figures.ablations import ablation_plot
from ptbench.report.figures.cost import cost_plots, progress_plot
from ptbench.report.figures.differences import difference_plot
from ptbench.report.figures.ensembles import disagreement_plot, members_plot, reliability_plot
from ptbench.report.figures.sheets import Panel, Plot, draw
from ptbench.report.figures.study import learning_plot, rate_plot, stability_plot
from ptbench.report.figures.styles import styles
from ptbench.report.figures.sweeps import sweep_plot
from ptbench.report.pooling import Results
from ptbench.report.wording import notes, sentences

FIGURES_THAT_REPAY_A_PROCESS = 10
SECONDS_TO_START_A_PROCESS = 4
PACKAGE = Path(__file__).parents[2]

LATE = "The time limit came before every figure was drawn. The command ptbench report draws the rest."


def plots(results: Results, contests: Sequence[Contest]) -> list[Plot]:
    summary, curves, trials = results.summary, results.curves, results.trials
    style = styles(summary)
    return [
        difference_plot(contests, style),
        *cost_plots(contests, style),
        ablation_plot(summary, style),
        members_plot(contests, style),
        reliability_plot(contests, style),
        disagreement_plot(contests, style),
        sweep_plot(summary, style),
        progress_plot(contests, style),
        learning_plot(summary, curves, style),
        rate_plot(summary, trials, style),
        stability_plot(summary, curves, style),
    ]


def figure_sections(results: Results, contests: Sequence[Contest], folder: Path, deadline: float) -> Iterator[Section]:
    """A plot's files are NAME, NAME-2 and so on. No figure is begun after `deadline`, a reading of `time.monotonic`."""
    every = [replace(plot, sheets=list(islice(plot.sheets, plot.most + 1))) for plot in plots(results, contests)]
    _remove_outdated(folder, every, results.fingerprint)
    missing = [(png, panels) for plot in every for png, panels in _files(plot, folder) if not _is_drawn(png)]
    hurried = time.monotonic() + SECONDS_TO_START_A_PROCESS > deadline
    processes = 1 if hurried else min(joblib.cpu_count(), len(missing) // FIGURES_THAT_REPAY_A_PROCESS)
    note = notes(results.summary)
    joblib.Parallel(max(processes, 1))(
        joblib.delayed(_draw_in_time)(panels, note, png, deadline) for png, panels in missing
    )
    for plot in every:
        images = [
            Image(png.stem, f"{plot.title}. {_titles(panels)}", png.read_bytes())
            for png, panels in _files(plot, folder)
            if _is_drawn(png)
        ]
        more = f"Only the first {plot.most} of these figures are drawn; a report of a slice has others."
        yield Section(
            title=plot.title, images=images, text=sentences(plot.caption, len(list(plot.sheets)) > plot.most and more)
        )
    yield Section(title="Further figures", points=[] if all(_is_drawn(png) for png, _ in missing) else [LATE])


def _files(plot: Plot, folder: Path) -> Iterator[tuple[Path, Sequence[Panel]]]:
    for number, panels in enumerate(islice(plot.sheets, plot.most), 1):
        yield folder / (f"{plot.name}.png" if number == 1 else f"{plot.name}-{number}.png"), panels


def _is_drawn(png: Path) -> bool:
    return png.exists() and png.with_suffix(".pdf").exists()


def _draw_in_time(panels: Sequence[Panel], note: str, png: Path, deadline: float) -> None:
    if time.monotonic() < deadline:
        draw(panels, note, png)


def _titles(panels: Sequence[Panel]) -> str:
    return "; ".join(dict.fromkeys(panel.title.partition("\n")[0] for panel in panels if panel.title))


def _remove_outdated(folder: Path, every: Sequence[Plot], results: str) -> None:
    """Drawing is most of a report's time, so figures stay if the same code drew them from the same results."""
    code = digest_files([*sorted(PACKAGE.glob("report/**/*.py")), *sorted(PACKAGE.glob("paper/*.csv"))])
    path, stamp = folder / ".drawn-from", f"{results} {code} {mpl.__version__}".encode()
    if not path.exists() or path.read_bytes() != stamp:
        ours = re.compile(rf"({'|'.join(plot.name for plot in every)})(-\d+)?\.(png|pdf)")
        for file in [each for each in folder.iterdir() if ours.fullmatch(each.name)]:
            file.unlink()
        path.write_bytes(stamp)
