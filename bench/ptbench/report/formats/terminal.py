"""A table in the terminal, where no figure is ever broken across lines."""

import rich.table
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ptbench.report.document import Bold, Table


def print_table(table: Table) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 200  # a log has no edge to fold at
    groups = {heading: [_texts(row) for row in rows] for heading, rows in table.padded.items()}
    columns = zip(*(row for rows in groups.values() for row in rows), strict=True)
    widths = [
        max(cell_len(header), *(cell.cell_len for cell in column))
        for header, column in zip(table.headers, columns, strict=True)
    ]
    widths[0] = min(max(widths[0], *map(len, groups)), console.width // 2)
    widths[1:] = [min(width, console.width - widths[0] - 1) for width in widths[1:]]
    console.print(Text(f"\n{table.title}", "bold"))
    for block in table.blocks([width + 1 for width in widths], console.width + 1):
        grid = rich.table.Table(box=box.SIMPLE_HEAD, padding=0, show_edge=False)
        for index in block:
            width = widths[index]
            grid.add_column(Text(table.headers[index].rjust(width if index else 0)), width=width, overflow="fold")
        for heading, rows in groups.items():
            if heading:
                grid.add_row(Text(heading, "italic"))
            for label, *figures in ([row[index] for index in block] for row in rows):
                # Aligned here, since rich would drop the spaces that follow a figure.
                spaces = (" " * (widths[index] - each.cell_len) for index, each in zip(block[1:], figures, strict=True))
                grid.add_row(label, *map(Text.assemble, spaces, figures))
            grid.add_section()
        console.print("", grid)
    if table.caption:
        console.print(Text(f"\n{table.caption}"), width=80)


def _texts(row: list[tuple[str, str]]) -> list[Text]:
    """Without spaces around ±, more of a table fits 80 columns."""
    (label, _), *figures = row
    return [Text(label)] + [
        Text(cell.replace(" ± ", "±") + " " * len(pad.replace(" ± ", "±")), "bold" * isinstance(cell, Bold))
        for cell, pad in figures
    ]
