"""The recorded results and the docs that quote them follow the suites as they are now."""

import re

import pandas as pd
import pytest
from tabulate import tabulate

from helpers import ROOT, base_run
from ptbench.describe.run import Model
from ptbench.describe.schedules import SCHEDULES
from ptbench.report.contests import contests
from ptbench.report.formats.markdown import as_markdown
from ptbench.report.frames import read_summary, read_trials
from ptbench.report.pooling import read_results
from ptbench.report.render import render
from ptbench.report.tables.published import published_tables
from ptbench.report.tables.scores import score_table
from ptbench.suites.suite import load_suite

RECORDED = ROOT / "results" / "recorded"
RECIPE = ROOT / "bench" / "recipe"
STUDIES = ["optimizers-small", "stability-small", "batching"]
USUAL_RATES = {"nesterov": 0.1, "momentum": 0.1, "sgd": 1.0, "adam": 0.001}


def text(path):
    return (ROOT / path).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "suite",
    [
        *("regression", "beyond-small", *STUDIES),
        *(str(path) for path in sorted(ROOT.glob("bench/rates/*.toml")) if path.stem != "rates-wrn"),  # wants a GPU
        str(ROOT / "bench/gaps/gaps.toml"),
        *(str(RECIPE / name) for name in ("recipe-fine.toml", "balanced-masks.toml", "no-parent.toml")),
    ],
)
def test_recorded_rows_are_those_of_their_suite(suite):
    loaded = load_suite(suite)
    assert list(read_summary(RECORDED / loaded.name)["config"]) == [entry.config for entry in loaded.entries]


@pytest.mark.parametrize("name", ["demo", "quick", "standard"])
def test_built_in_rates_are_the_winners_on_validation(name):
    trials = read_summary(RECORDED / f"rates-{name}")
    assert set(trials["evaluate_on"]) == {"validation"}
    means = trials.groupby(["optimizer", "weight_decay", "lr"])[["accuracy", "nll"]].mean().round(4)
    for train in {entry.train for entry in load_suite(name).entries}:
        grid = means.loc[train.optimizer, train.weight_decay]
        if name == "standard":
            grid = grid.assign(accuracy=grid["accuracy"] + (grid.index == USUAL_RATES[train.optimizer]))
        assert train.lr == grid.sort_values(["accuracy", "nll"], ascending=[False, True]).index[0]


def searched_runs(entry):
    """On the search's model, all of whose widths are inner ones."""
    model = Model(name="lenet_m", image_shape=(32, 32, 3), classes=10)
    settings = entry.train.model_dump(include={"optimizer", "lr", "weight_decay", "batch_size", "augment"})
    base = base_run(model=model, epochs=entry.budget, schedule=SCHEDULES[entry.train.schedule], **settings)
    return entry.method.model_copy(update={"widths": "inner"}).checkpoints(base)


def test_beyond_small_has_the_winners_of_equally_many_trials_on_validation():
    coarse, fine = (load_suite(str(RECIPE / f"recipe-{name}.toml")).entries for name in ("coarse", "fine"))
    trials = read_summary(RECORDED / "recipe-fine").set_index("method")
    assert set(trials["evaluate_on"]) == {"validation"}
    for entry in load_suite("beyond-small", ["seeds=1"]).entries:
        family = {"compact": "pruned"}.get(entry.label, entry.label)
        assert len({tuple(searched_runs(each)) for each in (*coarse, *fine) if each.label.startswith(family)}) == 11
        best = trials["accuracy"][trials.index.str.startswith(family)].idxmax()
        assert [searched_runs(each) for each in fine if each.label == best] == [searched_runs(entry)]


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "reports" / "recorded").iterdir()))
def test_recorded_tables_are_those_of_the_recorded_rows(name, tmp_path):
    render([RECORDED / name], tmp_path / name, deadline=0)
    now, recorded = tmp_path / name, ROOT / "reports" / "recorded" / name
    assert {path.name: text(path) for path in now.glob("tables/*")} == {
        path.name: text(path) for path in recorded.glob("tables/*")
    }
    assert text(recorded / "report.md").startswith(text(now / "report.md").partition("## Further figures")[0])


def test_the_readme_has_the_recorded_table_of_quick():
    results = read_results([RECORDED / "quick-5-seeds"])
    assert list(results.summary["config"]) == [entry.config for entry in load_suite("quick", ["seeds=5"]).entries]
    assert as_markdown(score_table(next(contests(results.summary, results.curves)))) in text("README.md")


def test_the_magnitude_example_has_its_recorded_table():
    results = read_results([RECORDED / "magnitude-cifar10"])
    suite = load_suite(str(ROOT / "docs/examples/magnitude.toml"), ["datasets=cifar10", "models=lenet_s", "seeds=5"])
    assert list(results.summary["config"]) == [entry.config for entry in suite.entries]
    assert as_markdown(score_table(next(contests(results.summary, results.curves)))) in text("docs/own-work.md")


def test_beyond_has_the_recorded_table():
    results = read_results([RECORDED / "beyond-small"])
    assert as_markdown(score_table(next(contests(results.summary, results.curves)))) in text("docs/beyond.md")


def test_the_control_without_a_parent_costs_what_compact_does():
    compact = read_summary(RECORDED / "beyond-small").query("method == 'compact'")
    control = read_summary(RECORDED / "no-parent")
    assert list(control["inference_flops"]) == list(compact["inference_flops"])
    assert control["train_flops"].mean() / compact["train_flops"].mean() == pytest.approx(1.02, abs=0.005)
    assert f"{control['accuracy'].mean():.2f} ± {control['accuracy'].sem():.2f}%" in text("docs/beyond.md")


@pytest.mark.parametrize("suite", ["paper-small", "paper-ablations"])
def test_recorded_slices_of_the_paper_follow_their_suite(suite):
    summary = read_summary(RECORDED / suite)
    assert set(summary["config"]) <= {entry.config for entry in load_suite(suite).entries}
    assert list(summary["follows"]) == [f"{suite}/{label}" for label in summary["method"]]


def test_the_table_of_what_is_recorded_counts_the_rows_of_each_command(monkeypatch):
    monkeypatch.chdir(ROOT)
    lines = re.findall(r"\| `\./run_all\.sh (?!test)(\S+)(.*)` \| (.*) \|", text("docs/recorded.md"))
    assert lines
    for name, options, stated in lines:
        suite = load_suite(name)
        entries = suite.select(options.split(" --only ")[1:])
        folder = RECORDED / suite.name
        recorded = set(read_summary(folder)["config"]) if folder.exists() else set()
        assert stated == f"{sum(entry.config in recorded for entry in entries)} of {len(entries)} rows", name + options


def test_performance_has_the_recorded_accuracy_of_both_loops():
    loops = pd.read_csv(RECORDED / "learning.csv").groupby("loop")["accuracy"]
    cell = {loop: f"{accuracy.mean():.1f} ± {accuracy.sem():.1f}%" for loop, accuracy in loops}
    assert f"{cell['ptbench']} and the plain loop {cell['plain']}" in text("docs/performance.md")


def test_the_reproduction_has_the_recorded_tables():
    cifar10, cifar100 = map(as_markdown, published_tables(read_results([RECORDED / "paper-small"]).summary))
    assert f"{cifar10}\n\n{cifar100}" in text("docs/reproduction.md")


def test_every_picture_and_page_that_the_docs_link_exists():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("reports/recorded/*/report.md")]:
        links = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#]+)', text(page))
        assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("suite", STUDIES)
def test_recorded_tuned_rates_are_their_best_trials(suite):
    summary, trials, search = read_summary(RECORDED / suite), read_trials(RECORDED / suite), ["method", "budget"]
    means = trials.groupby([*search, "lr"], as_index=False)[["accuracy", "nll"]].mean().round(7)
    best = means.sort_values(["accuracy", "nll"], ascending=[False, True]).groupby(search)["lr"].first()
    grids = trials.groupby(search)["lr"]
    assert dict(summary.groupby(search)["lr"].first()) == dict(best)
    assert ((grids.min() < best) & (best < grids.max())).all()


def study_tables():
    """The tables of docs/optimizers.md."""
    optimizers, twins, batching = (read_summary(RECORDED / suite) for suite in STUDIES)

    def cell(summary, label, budget, column="accuracy", digits=2):
        rows = summary[(summary["method"] == label) & (summary["budget"] == budget)]
        if rows.empty:
            return ""
        rate = f" ({rows['lr'].iloc[0]:g})" if column == "accuracy" else ""
        return f"{rows[column].mean():.{digits}f} ± {rows[column].sem():.{digits}f}{rate}"

    def table(names, headers, cells):
        lines = [[f"`{name}`", *cells(name)] for name in names]
        return tabulate(lines, ["Optimizer", *headers], "pipe", colalign=["left", *["right"] * len(headers)])

    yield table(
        optimizers["optimizer"].unique(),
        ["5 epochs", "5, no decay", "20 epochs", "20, no decay"],
        lambda name: [cell(optimizers, name + decay, budget) for budget in (5, 20) for decay in ("", "_no_decay")],
    )
    yield table(
        twins["method"].unique(),
        ["Distance, 5 epochs", "Gap, 5 epochs", "Distance, 20 epochs", "Gap, 20 epochs"],
        lambda name: [
            cell(twins, name, budget, *figure)
            for budget in (5, 20)
            for figure in (("parameter_distance", 3), ("gap", 1))
        ],
    )
    yield table(
        batching["optimizer"].unique(),
        ["Full batch", "Batches of 8", "One image"],
        lambda name: [cell(batching, f"{name}[batch_size={size}]", 10) for size in ("full", 8, 1)],
    )


def test_the_optimizer_study_has_the_recorded_tables():
    assert [table for table in study_tables() if table not in text("docs/optimizers.md")] == []


def example_entries(page, folder):
    (folder / "example.toml").write_text(re.search(r"```toml\n(.*?)```", text(page), re.DOTALL)[1])
    return load_suite(str(folder / "example.toml")).entries


def test_the_tuning_example_loads(tmp_path):
    assert all(entry.search for entry in example_entries("docs/tuning.md", tmp_path))


def test_the_example_suite_loads(tmp_path):
    labels = {entry.label for entry in example_entries("docs/suites.md", tmp_path)}
    assert labels == {"single", "prune_tune", "sparse[sparsity=0.3]", "sparse[sparsity=0.7]", "adam"}
