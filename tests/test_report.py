import csv
import subprocess
import sys

import pytest
from rich.text import Text

from helpers import ROOT, row
from ptbench.errors import BadInput
from ptbench.report.formats import as_latex, as_markdown, print_table
from ptbench.report.frames import read_summary
from ptbench.report.render import render
from ptbench.report.tables import Table, method_tables, optimizer_tables
from ptbench.results.csv_files import SUMMARY_COLUMNS, write_lines

ROWS = [
    row("single", 0, 50),
    row("single", 1, 54),
    row("snapshot", 0, 51, kind="snapshot", members=4),
    row("snapshot", 1, 56, kind="snapshot", members=4),
    row("full", 0, 60, kind="independent", members=4, epochs=32),
    row("adam", 0, 49, optimizer="adam"),
    row("adam", 1, "", optimizer="adam", status="diverged"),
    row("sgd", 0, "", optimizer="sgd", status="diverged"),
]


@pytest.fixture
def results(tmp_path):
    def write(rows=ROWS):
        (tmp_path / "suite").mkdir(exist_ok=True)
        write_lines(tmp_path / "suite" / "summary.csv", SUMMARY_COLUMNS, rows)
        return tmp_path / "suite"

    return write


def test_methods_are_averaged_paired_and_set_apart_when_over_budget(results):
    (table,) = method_tables(read_summary(results()))
    assert table.groups == {
        "Budget 8": [
            ["single", "1", "8", "52.00 ± 2.00", "0.500 ± 0.000", "0.250 ± 0.000", "", "2"],
            ["snapshot", "4", "8", "53.50 ± 2.50", "0.500 ± 0.000", "0.250 ± 0.000", "+1.50 ± 0.50", "2"],
        ],
        "Over budget": [["full", "4", "32", "60.00", "0.500", "0.250", "", "1"]],
    }
    for fact in ("CIFAR-10", "wrn_10_1", "4,000 images", "2,000 test images", "8 epochs", "2 seeds", "Too small."):
        assert fact in table.caption


def test_diverged_optimizers_stay_visible(results):
    (table,) = optimizer_tables(read_summary(results()))
    assert [(cells[0], cells[3], cells[-1]) for cells in table.groups["Budget 8"]] == [
        ("single (nesterov)", "52.00 ± 2.00", "2"),
        ("adam", "49.00", "1 (1 diverged)"),
        ("sgd", "diverged", "0 (1 diverged)"),
    ]


def test_single_models_alone_get_one_table(results):
    summary = read_summary(results([each for each in ROWS if each["kind"] == "single"]))
    assert (len(method_tables(summary)), len(optimizer_tables(summary))) == (0, 1)


def test_labels_stay_text(results, tmp_path, capsys):
    labels = ["a_b & 50%", "<b>", "x|y", r"$\nope$", "=1+1", "'quoted", "_é", "NA", "1e3", "[x]"]
    folder = results([row(label, 0, 50) for label in labels])
    assert list(read_summary(folder)["method"]) == labels
    assert ",'=1+1," in (folder / "summary.csv").read_text(encoding="utf-8")
    (table,) = method_tables(read_summary(folder))
    for text in (r"a_b \& 50%", r"\<b\>", r"x\|y", r"\$\\nope\$", r"\_é", " 1e3 "):
        assert text in as_markdown(table)
    for text in (r"a\_b \& 50\%", r"x\textbar{}y", r"\$\textbackslash{}nope\$", "{[}x]"):
        assert text in as_latex(table)
    render(folder, tmp_path / "report")  # the figure would fail on the dollars if it took them for mathematics
    printed = capsys.readouterr().out
    assert all(label in printed for label in labels)


def test_a_summary_saved_by_a_spreadsheet_gives_the_same_tables(results):
    folder = results()
    before = method_tables(read_summary(folder))
    with (folder / "summary.csv").open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, sorted(SUMMARY_COLUMNS), quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows([*ROWS, {}])
    assert method_tables(read_summary(folder)) == before


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (row("single", 1, "50,5"), "row 2 has no number in accuracy"),
        (row("single", 1, ""), "row 2 is ok but lacks a score"),
        (row("single", 0, 50), "row 2 repeats"),
        (row("single", 1, 50, status="fine"), "row 2 has a status"),
    ],
)
def test_a_summary_that_cannot_be_trusted_is_refused(results, bad, words):
    with pytest.raises(BadInput, match=words):
        read_summary(results([ROWS[0], bad]))


def test_a_report_of_nothing_but_diverged_rows_has_no_figure(results, tmp_path, capsys):
    render(results(ROWS[-1:]), tmp_path / "report")
    assert "diverged" in capsys.readouterr().out
    assert not list((tmp_path / "report" / "figures").iterdir())


@pytest.fixture
def figures(monkeypatch):
    drawn = []

    def lay_out(figure, *_, **__):
        figure.draw_without_rendering()
        drawn.append(figure)

    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lay_out)
    return drawn


def test_a_point_is_the_mean_over_seeds_and_its_bar_one_standard_error(results, tmp_path, figures):
    render(results(), tmp_path / "report")
    single, snapshot, full = figures[0].axes[0].containers
    assert [each[0].get_xydata().tolist() for each in (single, snapshot, full)] == [[[8, 52]], [[8, 53.5]], [[32, 60]]]
    assert single[2][0].get_segments()[0].tolist() == [[8, 50], [8, 54]]


def test_a_data_set_on_which_everything_diverged_has_an_empty_panel(results, tmp_path, figures):
    render(results([ROWS[0], row("single", 0, "", dataset="cifar100", status="diverged")]), tmp_path / "report")
    assert [len(axes.containers) for axes in figures[0].axes] == [1, 0]


def test_a_long_sweep_has_all_its_lines_and_a_short_legend(results, tmp_path, figures):
    render(results([row(f"single[lr={rate}]", 0, 50) for rate in range(45)]), tmp_path / "report")
    (axes,) = figures[0].axes
    assert (len(axes.containers), len(axes.get_legend().get_texts())) == (45, 40)
    assert axes.get_legend().get_title().get_text() == "Methods (the first 40 of 45)"


@pytest.mark.parametrize("labels", [2, 15, 45])
def test_a_legend_ends_beside_its_panel(results, tmp_path, figures, labels):
    render(results([row(f"single[lr={rate}]", 0, 50) for rate in range(labels)]), tmp_path / "report")
    (axes,) = figures[0].axes
    assert axes.get_legend().get_window_extent().y0 >= axes.get_window_extent().y0


def test_a_report_renders_without_torch(results, tmp_path):
    program = (
        f"import sys; sys.path[:0] = {[str(ROOT / 'bench'), str(ROOT / 'baselines')]}; sys.modules['timm'] = None\n"
        "from ptbench.cli import app; app(sys.argv[1:], standalone_mode=False); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, "report", results(), "--reports", tmp_path / "out"], check=True)
    written = {path.relative_to(tmp_path / "out" / "suite").as_posix() for path in tmp_path.glob("out/**/*.*")}
    figures = {"figures/accuracy_vs_epochs.png", "figures/accuracy_vs_epochs.pdf"}
    assert written == {"report.md", "tables/methods.tex", "tables/optimizers.tex", "tables/flops.tex", *figures}
    assert "Only 8 of the suite's 9 rows" in (tmp_path / "out" / "suite" / "report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("columns", [40, 60, 80, 120])
@pytest.mark.parametrize("label", ["sgd", "momentum[batch_size=full]", "long" * 30])
def test_a_narrow_terminal_breaks_no_figure(columns, label, monkeypatch, capsys):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    figures = [f"{number}1.25 ± 0.125" for number in range(8)]
    print_table(Table(title="T", caption="", headers=[*"abcdefgh", label], groups={"Budget 1": [[label, *figures]]}))
    printed = Text.from_ansi(capsys.readouterr().out).plain
    assert all(figure.replace(" ", "") in printed for figure in figures)
    assert max(map(len, printed.splitlines())) <= columns
