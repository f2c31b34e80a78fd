"""A table as terminal text, Markdown and LaTeX. Users' labels stay text in each."""

import re
from itertools import chain

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text
from tabulate import LATEX_ESCAPE_RULES, tabulate

from ptbench.report.tables import Table

# A bracket or star is braced so that it cannot become part of the line break before it.
_LATEX = str.maketrans(LATEX_ESCAPE_RULES | {"|": r"\textbar{}", "±": r"$\pm$", "[": "{[}", "*": "{*}", "\n": " "})


def _tight(cells: list[str]) -> list[str]:
    """Without spaces around ±, a table fits 80 columns or a page's width."""
    return [cells[0], *(cell.replace(" ± ", "±") for cell in cells[1:])]


def print_table(table: Table) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 200  # a log has no edge to fold at
    groups = {heading: [_tight(row) for row in rows] for heading, rows in table.groups.items()}
    widths = [max(map(cell_len, column)) for column in zip(table.headers, *chain(*groups.values()), strict=True)]
    widths[0] = min(max(widths[0], *map(len, groups)), console.width // 2)
    console.print(Text(f"\n{table.title}", "bold"))
    for block in _blocks(widths, console.width):
        grid = rich.table.Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
        for index in block:
            width = min(widths[index], console.width - widths[0] - 1)
            grid.add_column(
                Text(table.headers[index]), justify="right" if index else "left", width=width, overflow="fold"
            )
        for heading, rows in groups.items():
            grid.add_row(Text(heading, "italic"))
            for row in rows:
                grid.add_row(*(Text(row[index]) for index in block))
            grid.add_section()
        console.print("", grid)
    if table.caption:
        console.print(Text(f"\n{table.caption}"), width=80)


def _blocks(widths: list[int], room: int) -> list[list[int]]:
    """The columns in blocks that fit, each after the labels, so that no figure is broken across lines."""
    blocks = [[0, 1]]
    for index in range(2, len(widths)):
        if sum(widths[each] + 1 for each in blocks[-1]) + widths[index] > room:
            blocks.append([0])
        blocks[-1].append(index)
    return blocks


def escape_markdown(text: str) -> str:
    """An underscore inside a word is already plain, and is left so that the source stays readable."""
    return re.sub(r"[\\`*\[\]<>|$&~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text.replace("\n", " "))


def as_markdown(table: Table) -> str:
    figures = len(table.headers) - 1
    lines = []
    for heading, rows in table.groups.items():
        lines += [[f"*{heading}*", *[""] * figures], *([escape_markdown(cell) for cell in row] for row in rows)]
    headers = [escape_markdown(header) for header in table.headers]
    body = tabulate(lines, headers, "pipe", disable_numparse=True, colalign=["left", *["right"] * figures])
    return f"## {escape_markdown(table.title)}\n\n{body}\n\n{escape_markdown(table.caption)}"


def as_latex(table: Table) -> str:
    """Needs the booktabs package."""

    def line(cells: list[str]) -> str:
        label, *figures = (cell.translate(_LATEX) for cell in _tight(cells))
        return " & ".join([label, *(re.sub(r"^[-+]", r"$\g<0>$", figure) for figure in figures)]) + r" \\"

    body = []
    for heading, rows in table.groups.items():
        body += [r"\midrule", rf"\multicolumn{{{len(table.headers)}}}{{l}}{{\emph{{{heading}}}}} \\", *map(line, rows)]
    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering\footnotesize\setlength{\tabcolsep}{2.5pt}",
            rf"\caption{{{table.caption.translate(_LATEX)}}}",
            rf"\begin{{tabular}}{{l{'r' * (len(table.headers) - 1)}}}",
            r"\toprule",
            line(table.headers),
            *body,
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table*}",
        ]
    )
