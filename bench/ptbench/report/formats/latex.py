"""Tables as LaTeX floats that need only booktabs, and that fit a page."""

import functools
import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from ptbench.report.document import Bold, Table
from ptbench.report.formats.latex_text import escape
from ptbench.report.wording import folded

# In points. The text is a little under 6.5 inches wide, since the widths of characters are rough.
TEXT_WIDTH, LABEL_WIDTH, WORD_WIDTH = 462, 150, 80
LINES_IN_A_FLOAT = 46

# Computer Modern at 8 points, which is wider than Times.
_WIDTHS = {
    **dict.fromkeys(string.ascii_lowercase + string.digits + "*\N{FIGURE SPACE}↑↓", 4.3),
    **dict.fromkeys("()frst_\N{NO-BREAK SPACE}", 3.3),
    **dict.fromkeys(" .,:;[]ijl", 2.5),
    **dict.fromkeys("mw", 6.7),
    **dict.fromkeys("MW", 8.4),
}

# Where the page is narrower still and graphicx is loaded, the table is scaled to fit.
_FITTED = r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi\usebox0"

# Bold in the width of the plain figure, since \textbf is wider and would move the decimal point.
_BEST = r"\def\best#1{\sbox2{#1}\makebox[\wd2][l]{\fontseries{b}\selectfont#1}}"

Row = list[tuple[str, str]]


class Setting(NamedTuple):
    size: str
    scale: float  # of the widths above
    gap: float  # between columns
    header_width: float  # beyond which a header wider than its column is folded


ROOMY, TIGHT = Setting("footnotesize", 1, 10, 60), Setting("footnotesize", 1, 6, 0)
SMALL = Setting("scriptsize", 0.95, 5, 0)


class Layout(NamedTuple):
    setting: Setting
    headers: list[list[str]]
    blocks: list[list[int]]


def as_latex(table: Table) -> str:
    """A table too wide even in small type becomes several, one under another. A long one continues in more floats."""
    groups = {
        heading: [[row[0], *((_tight(cell), _tight(pad)) for cell, pad in row[1:])] for row in rows]
        for heading, rows in table.padded.items()
    }
    columns = zip(*(row for rows in groups.values() for row in rows), strict=True)
    widths = [max(map(_points, {cell + pad for cell, pad in column})) for column in columns]
    widths[0] = min(widths[0], LABEL_WIDTH + 8)
    layout = _layout(table, widths, ROOMY)
    if len(layout.blocks) > 1:
        layout = min((_layout(table, widths, each) for each in (TIGHT, SMALL)), key=lambda each: len(each.blocks))

    floats: list[list[list[str]]] = [[]]
    for tabular in _tabulars(groups, layout):
        if floats[-1] and sum(map(len, [*floats[-1], tabular])) > LINES_IN_A_FLOAT + 6:
            floats.append([])
        floats[-1].append(tabular)
    name = "-".join(re.findall("[a-z0-9]+", table.title.lower()))
    captions = [rf"\caption{{{escape(f'{table.title}. {table.caption}')}}}\label{{tab:{name}}}"]
    captions += [rf"\caption{{{escape(table.title)}, continued.}}"] * (len(floats) - 1)
    texts = [_float(caption, tabulars, layout.setting) for caption, tabulars in zip(captions, floats, strict=True)]
    return ("\n" if len(floats) < 4 else "\n\\clearpage\n").join(texts)  # LaTeX holds only so many floats


def _layout(table: Table, widths: list[float], setting: Setting) -> Layout:
    headers = []
    for header, width in zip(table.headers, widths, strict=True):
        header = re.sub(" (?=[↑↓])", "\N{NO-BREAK SPACE}", header)
        word = min(max(map(_points, header.split(" "))), WORD_WIDTH)
        headers.append(folded(header, _points, max(width, word, setting.header_width)))
    needed = [max(width, *map(_points, parts)) for width, parts in zip(widths, headers, strict=True)]
    blocks = table.blocks([setting.scale * each + setting.gap for each in needed], TEXT_WIDTH + setting.gap)
    return Layout(setting, headers, blocks)


def _float(caption: str, tabulars: list[list[str]], setting: Setting) -> str:
    return "\n".join(
        [
            r"\begin{table*}[tp]",
            caption,
            rf"\centering\{setting.size}\setlength{{\tabcolsep}}{{{setting.gap / 2:g}pt}}\smallskip",
            _BEST,
            "\n\\par\\medskip\n".join(map("\n".join, tabulars)),
            r"\end{table*}",
        ]
    )


def _tabulars(groups: dict[str, list[Row]], layout: Layout) -> Iterator[list[str]]:
    """The lines of each. A later block leaves out the rows that have nothing in it."""
    for block in layout.blocks:
        head = " & ".join(_stacked(layout.headers[index]) for index in block)
        cut = {heading: [[row[index] for index in block] for row in rows] for heading, rows in groups.items()}
        if block is not layout.blocks[0]:
            cut = {heading: [row for row in rows if any(cell for cell, _ in row[1:])] for heading, rows in cut.items()}
        for body in _bodies(cut, len(block)):
            yield [
                rf"\sbox0{{\begin{{tabular}}{{@{{}}l{'r' * (len(block) - 1)}@{{}}}}",
                rf"\toprule {head} \\",
                *body,
                r"\bottomrule",
                rf"\end{{tabular}}}}{_FITTED}",
            ]


def _bodies(groups: dict[str, list[Row]], columns: int) -> Iterator[list[str]]:
    """Each short enough for a page, and broken between groups where that will do."""
    body: list[str] = []
    for heading, rows in groups.items():
        title = rf" \multicolumn{{{columns}}}{{@{{}}l}}{{\emph{{{escape(heading)}}}}} \\" if heading else ""
        for place, ((label, _), *figures) in enumerate(rows):
            wanted = len(rows) + 1 if not place and len(rows) < LINES_IN_A_FLOAT else 1
            if body and len(body) + wanted > LINES_IN_A_FLOAT:
                yield body
                body = []
            if not place or not body:
                body.append(rf"\midrule{title}")
            first, *rest = map(escape, folded(label, _points, LABEL_WIDTH))
            body.append(" & ".join([first, *(_figure(*cell) for cell in figures)]) + r" \\")
            body += [rf"\quad {part} \\" for part in rest]
    if body:
        yield body


def _figure(cell: str, pad: str) -> str:
    text = _mathematical(cell)
    if isinstance(cell, Bold):
        text = rf"\best{{{text}}}"
    return text + (rf"\hphantom{{{_mathematical(pad)}}}" if pad else "")


@functools.cache
def _mathematical(figure: str) -> str:
    """With true signs, and 1e-05 as a power of ten."""

    def spelt(match: re.Match[str]) -> str:
        return rf"${{\times}}10^{{{int(match[1])}}}$" if match[1] else f"${match[0]}$"

    return re.sub(r"e([-+]\d+)|[-+]", spelt, escape(figure))


def _tight(cell: str) -> str:
    return type(cell)(cell.replace(" ± ", "±"))


def _stacked(parts: list[str]) -> str:
    lines = r"\\".join(map(escape, parts))
    return lines if len(parts) == 1 else rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{lines}\end{{tabular}}"


@functools.cache
def _points(text: str) -> float:
    if len(text) != 1:
        return sum(map(_points, text))
    return _WIDTHS.get(text, 40 if "U+" in escape(text) else 6.7)  # one that pdflatex lacks is set as its number
