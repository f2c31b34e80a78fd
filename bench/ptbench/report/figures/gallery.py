"""Every figure of a report, drawn into its folder."""

import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib as mpl

from ptbench.files import digest_files
from ptbench.report.contests import Contest
from ptbench.report.document import Image, Section
from ptbench.report.figures.ablations import ablation_plot
from ptbench.report.figures.cost import cost_plots, progress_plot
from ptbench.report.figures.differences import difference_plot
from ptbench.report.figures.ensembles import disagreement_plot, members_plot, reliability_plot
from ptbench.report.figures.sheets import Plot, draw
from ptbench.report.figures.study import learning_plot, rate_plot, stability_plot
from ptbench.report.figures.styles import styles
from ptbench.report.figures.sweeps import sweep_plot
from ptbench.report.pooling import Results
from ptbench.report.wording import notes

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
    every, note, late = plots(results, contests), notes(results.summary), False
    _remove_outdated(folder, every, results.fingerprint)
    for plot in every:
        images, caption = list[Image](), plot.caption
        for number, panels in enumerate(plot.sheets, 1):
            png = folder / (f"{plot.name}.png" if number == 1 else f"{plot.name}-{number}.png")
            if number > plot.most:
                caption += f" Only the first {plot.most} of these figures are drawn; a report of a slice has others."
                break
            if not (png.exists() and png.with_suffix(".pdf").exists()):
                if late := time.monotonic() > deadline:
                    break
                draw(panels, note, png)
            titles = dict.fromkeys(panel.title.partition("\n")[0] for panel in panels if panel.title)
            images.append(Image(png.stem, f"{plot.title}. {'; '.join(titles)}", png.read_bytes()))
        yield Section(title=plot.title, images=images, text=caption)
    yield Section(title="Further figures", points=[LATE] * late)


def _remove_outdated(folder: Path, every: Sequence[Plot], results: str) -> None:
    """Drawing is most of a report's time, so figures stay if the same code drew them from the same results."""
    code = digest_files([*sorted(PACKAGE.glob("report/**/*.py")), *sorted(PACKAGE.glob("paper/*.csv"))])
    path, stamp = folder / ".drawn-from", f"{results} {code} {mpl.__version__}".encode()
    if not path.exists() or path.read_bytes() != stamp:
        ours = re.compile(rf"({'|'.join(plot.name for plot in every)})(-\d+)?\.(png|pdf)")
        for file in [each for each in folder.iterdir() if ours.fullmatch(each.name)]:
            file.unlink()
        path.write_bytes(stamp)
