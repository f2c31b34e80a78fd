"""The report as one HTML file that needs nothing beside it."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from ptbench.report.document import Bold, Section


def report_html(title: str, sections: Sequence[Section]) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode("ascii")
    environment.filters["minus"] = lambda figure: figure.replace("-", "\N{MINUS SIGN}")
    environment.tests["bold"] = lambda cell: isinstance(cell, Bold)
    template = environment.from_string(Path(__file__).with_name("report.html").read_text(encoding="utf-8"))
    return template.render(title=title, sections=sections)
