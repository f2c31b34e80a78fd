"""Tables and the report as GitHub's Markdown."""

import functools
import re
from collections.abc import Iterator, Sequence

from tabulate import tabulate

from ptbench.report.document import Bold, Section, Table

# Blanks as wide as a digit and as a full stop. tabulate strips spaces, so until it is done these stand in for them.
_BLANKS = {0xFDD0: "\N{FIGURE SPACE}", 0xFDD1: "\N{PUNCTUATION SPACE}"}


@functools.cache
def escape(text: str) -> str:
    """An underscore inside a word is already plain, and is left so that the source stays readable."""
    return re.sub(r"[\\`*\[\]<>|$&~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", re.sub(r"[\n\r\t]", " ", text))


def paragraph(text: str) -> str:
    """At the start of a line, further characters begin a list or a rule."""
    return re.sub(r"^(\d*)([-+.)])", r"\1\\\2", escape(text).strip())


def _figure(text: str, pad: str) -> str:
    """An interval's brackets are left bare, since some renderers take an escaped one for mathematics."""
    blank = pad and "".join(chr(0xFDD1 if character in " .,()" else 0xFDD0) for character in pad)
    return (f"**{text}**" if isinstance(text, Bold) else text.replace("*", r"\*")) + blank


def as_markdown(table: Table) -> str:
    figures, lines = len(table.headers) - 1, []
    for heading, rows in table.padded.items():
        lines += [[f"*{escape(heading)}*", *[""] * figures]] * bool(heading)
        lines += [
            [_figure(text, pad) if index and table.numeric else escape(text) for index, (text, pad) in enumerate(row)]
            for row in rows
        ]
    alignment = ["left", *["right" if table.numeric else "left"] * figures]
    body = tabulate(lines, list(map(escape, table.headers)), "pipe", disable_numparse=True, colalign=alignment)
    return f"### {escape(table.title)}\n\n{body.translate(_BLANKS)}\n\n{paragraph(table.caption)}"


def report_markdown(title: str, sections: Sequence[Section]) -> str:
    return "\n\n".join([f"# {escape(title)}", *(part for each in sections for part in _parts(each) if part)]) + "\n"


def _parts(section: Section) -> Iterator[str]:
    yield f"## {escape(section.title)}"
    yield "\n".join(f"- {paragraph(point)}" for point in section.points)
    yield "\n".join(f"![{escape(image.description)}](figures/{image.name}.png)" for image in section.images)
    yield paragraph(section.text)
    yield "\n".join(f"    {line}" for command in section.commands for line in command.splitlines())
    yield from map(as_markdown, section.tables)
