"""Labels stay text, and figures stay in line, in every format."""

import html
import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.text import Text

from helpers import row
from ptbench.report.document import Bold, Section, Table
from ptbench.report.formats.html import report_html
from ptbench.report.formats.latex import as_latex
from ptbench.report.formats.markdown import report_markdown
from ptbench.report.formats.terminal import print_table
from ptbench.report.frames import read_summary
from ptbench.report.wording import folded
from reporting import LABELS, write

texts = st.text("\\`*_[]()<>|$&~#!-+.=:;'\"%{}^ 1aé", min_size=1, max_size=8).map(str.strip).filter(bool)


def every_place(label):
    table = Table(title=label, caption=label, headers=[label, label], groups={"G": [[label, Bold("1.5")]]})
    return [Section(title=label, points=[label], text=label, tables=[table])]


def pieces(page):
    """The text between the tags of a page's body, and which tags it has."""
    body = re.sub(r"(?s)<head>.*</head>|<!DOCTYPE html>", "", page)
    return [html.unescape(each) for each in re.split(r"\s*<[^>]*>\s*", body) if each], re.findall(r"<(\w+)", body)


@given(texts | st.sampled_from(LABELS))
@example("1) a")
@example("---")
def test_labels_stay_text_in_markdown_and_html(label):
    github = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for page in (
        lambda text: github.render(report_markdown(text, every_place(text))),
        lambda text: report_html(text, every_place(text)),
    ):
        plain, tags = pieces(page("LABEL"))
        assert pieces(page(label)) == ([label if each == "LABEL" else each for each in plain], tags)
        assert plain.count("LABEL") == 9


def test_labels_stay_text_in_csv_files_and_in_the_terminal(tmp_path, capsys):
    folder = write(tmp_path, [row(label, 0, 50) for label in LABELS])
    assert list(read_summary(folder)["method"]) == LABELS
    assert ",'=1+1," in (folder / "summary.csv").read_text(encoding="utf-8")
    print_table(Table(title="T", caption="", headers=["a", "b"], groups={"": [[label, "1"] for label in LABELS]}))
    printed = capsys.readouterr().out
    assert all(label in printed for label in LABELS)


RAGGED = Table(
    title="T",
    caption="",
    headers=["Method", "Score"],
    groups={
        "G": [
            ["a", "9.25 ± 10.50"],
            ["b", Bold("19.25 ± 0.50")],
            ["c", "-100.25"],
            ["d", "diverged"],
            ["e", "0 (2 diverged)"],
        ]
    },
)


def test_decimal_points_line_up(capsys):
    print_table(RAGGED)
    assert len({line.index(".") for line in capsys.readouterr().out.splitlines() if "." in line}) == 1
    assert [pad for _, (_, pad) in RAGGED.padded["G"]] == ["", "0", " ± 10.50", "", ""]
    for cell in (r"\best{19.25$\pm$0.50}\hphantom{0}", r"$-$100.25\hphantom{$\pm$10.50}", "& diverged \\"):
        assert cell in as_latex(RAGGED)


@given(st.text("ab_[]=, 1", max_size=60), st.integers(1, 20))
def test_folding_loses_nothing_but_spaces(text, room):
    lines = folded(text, len, room)
    assert max(map(len, lines)) <= room
    assert "".join(lines).replace(" ", "") == text.replace(" ", "")


def test_a_label_is_folded_between_its_parts():
    assert folded("prune_tune[optimizer=momentum,lr=0.1]", len, 22) == ["prune_tune", "[optimizer=momentum,", "lr=0.1]"]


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
