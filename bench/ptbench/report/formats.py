"""A table as terminal text, Markdown and LaTeX. Users' labels stay text in each."""

import re
import textwrap

from tabulate import LATEX_ESCAPE_RULES, SEPARATING_LINE, tabulate

from ptbench.report.tables import Table

TEXT_COLUMNS = 2  # the budget and the label are aligned left, and figures right

# The brackets are braced so that a cell cannot become the optional argument of the line break before it.
_LATEX = str.maketrans(LATEX_ESCAPE_RULES | {"|": r"\textbar{}", "±": r"$\pm$", "[": "{[}", "]": "{]}", "\n": " "})


def _alignment(table: Table) -> list[str]:
    return ["left"] * TEXT_COLUMNS + ["right"] * (len(table.headers) - TEXT_COLUMNS)


def as_text(table: Table) -> str:
    rows = [row for group in table.groups for row in (SEPARATING_LINE, *group)][1:]
    body = tabulate(rows, table.headers, disable_numparse=True, colalign=_alignment(table))
    return f"{table.title}\n\n{body}\n\n{textwrap.fill(table.caption, 100)}"


def escape_markdown(text: str) -> str:
    """An underscore inside a word is already plain, and is left so that the source stays readable."""
    return re.sub(r"[\\`*\[\]<>|$&~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text.replace("\n", " "))


def as_markdown(table: Table) -> str:
    rows = [[escape_markdown(cell) for cell in row] for group in table.groups for row in group]
    headers = [escape_markdown(header) for header in table.headers]
    body = tabulate(rows, headers, "pipe", disable_numparse=True, colalign=_alignment(table))
    return f"## {escape_markdown(table.title)}\n\n{body}\n\n{escape_markdown(table.caption)}"


def as_latex(table: Table) -> str:
    """Needs the booktabs package."""

    def line(cells: list[str]) -> str:
        return " & ".join(re.sub(r"^([-+])(?=\d)", r"$\1$", cell.translate(_LATEX)) for cell in cells) + r" \\"

    return "\n".join(
        [
            r"\begin{table*}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\caption{{{table.caption.translate(_LATEX)}}}",
            rf"\begin{{tabular}}{{{''.join(side[0] for side in _alignment(table))}}}",
            r"\toprule",
            line(table.headers),
            *(each for group in table.groups for each in (r"\midrule", *map(line, group))),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table*}",
        ]
    )
