"""A table as terminal text, Markdown and LaTeX. Users' labels stay text in each."""

import re

import rich.table
from rich import box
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
    grid = rich.table.Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
    for index, header in enumerate(table.headers):
        grid.add_column(Text(header), justify="right" if index else "left", overflow="fold")
    for heading, rows in table.groups.items():
        grid.add_row(Text(heading, "italic"))
        for row in rows:
            grid.add_row(*map(Text, _tight(row)))
        grid.add_section()
    console = Console()
    if not console.is_terminal:
        console.width = 200  # a log has no edge to fold at
    console.print(Text(f"\n{table.title}\n", "bold"), grid)
    if table.caption:
        console.print(Text(f"\n{table.caption}"), width=80)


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
