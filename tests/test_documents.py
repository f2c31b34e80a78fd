"""The tables in pdflatex, and the page in Chromium. Each is skipped without its programs, which .ci/run installs."""

import re
import shutil
import subprocess
import unicodedata

import pytest

from helpers import ROOT, row
from ptbench.report.formats.latex_text import escape
from ptbench.report.render import render
from reporting import LABELS, write, write_everything

PAGE = r"\setlength{\textwidth}{%s}\setlength{\textheight}{9in}\setlength{\oddsidemargin}{0in}"


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = write_everything(tmp_path_factory.mktemp("results"), LABELS[::-1])
    render([folder], folder / "report")
    return folder / "report"


def typeset(folder, body, preamble="", width="6.5in"):
    """The text of the PDF. Nothing may stick out of the page."""
    source = rf"\documentclass{{article}}\usepackage{{booktabs}}{preamble}{PAGE % width}\begin{{document}}"
    (folder / "paper.tex").write_text(f"{source}\n{body}\n\\end{{document}}\n", encoding="utf-8")
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    log = (folder / "paper.log").read_text(errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert re.findall(r"Overfull .*|Float too large.*|Missing character.*", log) == []
    text = subprocess.check_output([program("pdftotext"), "-layout", "paper.pdf", "-"], cwd=folder, encoding="utf-8")
    return unicodedata.normalize("NFC", text)


def inputs(paths):
    return "\n".join(f"{path.read_text(encoding='utf-8')}\\clearpage" for path in sorted(paths))


def test_every_table_compiles_with_booktabs_alone_and_labels_come_out_as_typed(report, tmp_path):
    text = typeset(tmp_path, inputs(report.glob("tables/*.tex")))
    assert len(list(report.glob("tables/*.tex"))) == 8
    # The default font draws an underscore as a rule, which is no text.
    for label in (
        "b & 50%",
        "<b>",
        "x|y",
        "$x$",
        r"$\nope$",
        "=1+1",
        "é",
        "[x]",
        "*a*",
        "a--b",
        "Erdős",
        "β=0.9",
        "&amp;",
    ):
        assert label in text


@pytest.mark.parametrize(("preamble", "width"), [("", "6.5in"), (r"\usepackage{graphicx}", "5.5in")])
def test_the_recorded_tables_fit_the_page(tmp_path, preamble, width):
    text = typeset(tmp_path, inputs(ROOT.glob("reports/recorded/*/tables/*.tex")), preamble, width)
    assert "95% interval" in text


def test_a_sweep_of_thousands_continues_over_pages(tmp_path):
    labels = [f"{'WIDE' * 12}-{number}" if number < 30 else f"s[lr={number}]" for number in range(2500)]
    render([write(tmp_path, [row(label, 0, 50) for label in labels])], tmp_path, deadline=0)
    assert typeset(tmp_path, inputs([tmp_path / "tables/methods.tex"])).count("50.00") == 2500


@pytest.mark.parametrize("preamble", ["", r"\usepackage[T1]{fontenc}"])
def test_no_character_stops_pdflatex(tmp_path, preamble):
    characters = [*map(chr, range(0x530)), *map(chr, range(0x1E00, 0x2300)), "中", "🙂"]
    tables = (
        rf"\begin{{table}}[h]\caption{{{' '.join(map(escape, characters[at : at + 200]))}}}\end{{table}}\clearpage"
        for at in range(0, len(characters), 200)
    )
    assert "[U+4E2D]" in typeset(tmp_path, "\n".join(tables), preamble + r"\sloppy")


@pytest.fixture
def browser():
    chromium = program("chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium).new_context(offline=True)


def visit(browser, path):
    """The page, and everything that it asked for or complained of, besides itself."""
    page, events = browser.new_page(), []
    page.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.goto(path.as_uri(), wait_until="networkidle")
    return page, events


def test_the_page_loads_alone_with_no_request(report, browser, tmp_path):
    shutil.copy(report / "report.html", tmp_path)
    page, events = visit(browser, tmp_path / "report.html")
    assert events == []
    widths = page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert widths == [650] * len(list(report.glob("figures/*.png")))
    titles = page.locator("h2").all_inner_texts()
    assert titles[:2] + titles[-3:] == ["Findings", "Results", "Configuration", "Hardware and software", "To reproduce"]
    assert set(LABELS) < set(page.locator("th[scope=row]").all_inner_texts())
    assert page.locator("b").count() == 0
    page.set_viewport_size({"width": 375, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 375


def test_a_request_would_be_noticed(report, browser, tmp_path):
    page = (report / "report.html").read_text(encoding="utf-8").replace("<h1>", '<img src="beside.png"><h1>')
    (tmp_path / "report.html").write_text(page, encoding="utf-8")
    assert any("beside.png" in event for event in visit(browser, tmp_path / "report.html")[1])
