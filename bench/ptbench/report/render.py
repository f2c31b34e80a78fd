"""A results folder's report: report.md, tables/*.tex and figures/."""

from pathlib import Path

from ptbench.errors import BadInput
from ptbench.report.ablations import ablation_figure
from ptbench.report.crossed import crossed_tables
from ptbench.report.details import SUBJECTS, detail_tables
from ptbench.report.figures import cost_figure, progress_figure
from ptbench.report.formats import as_latex, as_markdown, escape_markdown, print_table
from ptbench.report.frames import read_curves, read_summary, read_trials
from ptbench.report.published import published_tables
from ptbench.report.study import learning_figure, rate_figure, stability_figure
from ptbench.report.tables import Table, listed, method_tables, optimizer_tables, protocol

ABLATION_TEXT = (
    "Measured points are means over seeds, with a bar of one standard error each way. Published points are read from "
    "the paper's plot. Sparsity 0 is the unpruned control."
)
COST_TEXT = (
    "Each point is the end of a separately scheduled budget, at the epochs that it is charged. "
    "With several seeds it is their mean, and a bar spans one standard error each way."
)
PROGRESS_TEXT = (
    "Inside the largest budget: the network in training until the first member is finished, and then the ensemble of "
    "the finished members. A run that is halfway has not lowered its rate yet, so these points say nothing about "
    "cost. Methods that share a run overlap, and rows over budget are left out."
)
LEARNING_TEXT = (
    "Single networks inside their largest budget, on unaugmented images in evaluation mode. Lines are means over "
    "seeds, with a band of one standard error each way. Adaptive optimizers are dashed."
)
RATE_TEXT = (
    "Every trial of the tuned rates, scored on images held out from the training set, with seeds that no row uses. "
    "A ring marks the chosen rate, and a cross at the foot one that diverged."
)
STABILITY_TEXT = (
    "Twins start from the same weights and see the same batches, but for one training image. Their distance is 0 for "
    "equal weights and about 1 for unrelated ones. The gap is the first twin's training accuracy less its held-out "
    "accuracy. Points are means over seeds after each epoch."
)


def render(results: Path, reports: Path) -> None:
    """Write the report into `reports`, and print its main tables and its path."""
    summary, curves, trials = read_summary(results), read_curves(results), read_trials(results)
    if summary.empty:
        raise BadInput(f"{results / 'summary.csv'} has no finished rows yet")
    for folder in ("tables", "figures"):
        (reports / folder).mkdir(parents=True, exist_ok=True)

    planned, note = summary["suite_rows"].max(), summary["note"].iloc[0]
    shortfall = (
        [f"Only {len(summary)} of the suite's {planned:.0f} rows are finished."] if len(summary) < planned else []
    )
    opening = [*filter(None, [note]), *shortfall]
    opening += [protocol(rows) for _, rows in summary.groupby(["dataset", "model"], sort=False)]
    parts = [f"# {escape_markdown(results.resolve().name)}", *map(escape_markdown, opening)]

    published, methods, optimizers = published_tables(summary), method_tables(summary), optimizer_tables(summary)
    parts += _tables(published, reports / "tables" / "published.tex")
    if ablation_figure(summary, reports / "figures" / "ablations"):
        parts += [
            "## Figure 3 of the paper",
            "![Measured and published ablations](figures/ablations.png)",
            ABLATION_TEXT,
        ]
    crossed = crossed_tables(summary)
    details = {name: detail_tables(summary, subject) for name, subject in SUBJECTS.items()}
    for name, tables in ({"methods": methods, "optimizers": optimizers, "crossed": crossed} | details).items():
        parts += _tables(tables, reports / "tables" / f"{name}.tex")

    if cost_figure(summary, reports / "figures" / "accuracy_vs_epochs"):
        parts += ["## Accuracy against cost", "![Accuracy against epochs](figures/accuracy_vs_epochs.png)", COST_TEXT]
    if progress_figure(summary, curves, reports / "figures" / "progress"):
        parts += ["## Training progress", "![Accuracy during training](figures/progress.png)", PROGRESS_TEXT]
    if learning_figure(summary, curves, reports / "figures" / "learning_curves"):
        parts += ["## Learning curves", "![Training and held-out scores](figures/learning_curves.png)", LEARNING_TEXT]
    if rate_figure(summary, trials, reports / "figures" / "accuracy_vs_rate"):
        parts += ["## Accuracy against learning rate", "![The trials](figures/accuracy_vs_rate.png)", RATE_TEXT]
    if stability_figure(summary, curves, reports / "figures" / "stability"):
        parts += ["## Stability", "![Parameter distance and the gap](figures/stability.png)", STABILITY_TEXT]

    facts = [f"- {name.capitalize()}: {listed(summary[name])}" for name in ("hardware", "precision", "versions")]
    parts += ["## Environment", "\n".join(map(escape_markdown, facts))]
    (reports / "report.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")
    twins = details["gap"] if summary["parameter_distance"].notna().any() else []
    for table in [*(optimizers + crossed if crossed else methods or optimizers), *twins, *published]:
        print_table(table)
    print("", *shortfall, f"Report: {reports / 'report.md'}", sep="\n")


def _tables(tables: list[Table], path: Path) -> list[str]:
    """Write them as LaTeX, and return them as Markdown."""
    path.unlink(missing_ok=True)
    if tables:
        path.write_text("\n\n".join(map(as_latex, tables)) + "\n", encoding="utf-8")
    return [as_markdown(table) for table in tables]
