"""From results folders to report.html, report.md, tables/*.tex and figures/."""

import math
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from ptbench.errors import BadInput
from ptbench.files import write_whole
from ptbench.report.contests import Contest, contests
from ptbench.report.document import Section, Table
from ptbench.report.figures.gallery import figure_sections
from ptbench.report.findings import findings
from ptbench.report.formats.html import report_html
from ptbench.report.formats.latex import as_latex
from ptbench.report.formats.markdown import report_markdown
from ptbench.report.formats.terminal import print_table
from ptbench.report.pooling import Results, read_results
from ptbench.report.provenance import provenance
from ptbench.report.readings import Worth, worths
from ptbench.report.tables.crossed import crossed_tables
from ptbench.report.tables.details import SUBJECTS, detail_tables
from ptbench.report.tables.published import published_tables
from ptbench.report.tables.scores import score_table
from ptbench.report.tables.worth import equivalents_table, reach_table

# By section, the files in tables/.
TABLE_SECTIONS = {
    "Results": ["methods", "optimizers", "crossed"],
    "Beside the paper": ["published"],
    "Cost": ["reach", "equivalents", "flops"],
    "Further metrics": ["diversity", "corrupted", "gap"],
}
MOST_PRINTED_ROWS = 200


def report_name(folders: Sequence[Path], name: str | None) -> str:
    if name is None:
        first, *others = (folder.resolve().name for folder in folders)
        return "+".join([first, *others]) if len(others) < 3 else f"{first}+{len(others)}-more"
    if name in ("", "..") or Path(name).name != name:
        raise BadInput(f"--name {name}: give a plain name; --reports says where its folder goes")
    return name


def render(
    folders: Sequence[Path],
    reports: Path,
    *,
    reference: str | None = None,
    only: Sequence[str] = (),
    deadline: float = math.inf,
) -> None:
    """Write the report into `reports`, and print its main tables, its findings and its path."""
    results = read_results(folders, reference, only)
    compared, worth = list(contests(results.summary, results.curves)), list(worths(results.summary, results.curves))
    tables, found = _tables(results, compared, worth), findings(results, compared, worth)
    options = [
        *(["--reference", reference] if reference else []),
        *(word for each in only for word in ("--only", each)),
    ]
    for folder in ("tables", "figures"):
        (reports / folder).mkdir(parents=True, exist_ok=True)
    with FileLock(reports / ".lock"):
        for name, of_kind in tables.items():
            (path := reports / "tables" / f"{name}.tex").unlink(missing_ok=True)
            if of_kind:
                write_whole(path, ("\n\n".join(map(as_latex, of_kind)) + "\n").encode())
        figures = list(figure_sections(results, compared, reports / "figures", deadline))
        sections = [
            Section(title="Findings", points=found),
            *(
                Section(title=title, tables=[table for name in names for table in tables[name]])
                for title, names in TABLE_SECTIONS.items()
            ),
            *figures,
            *provenance(results.summary, folders, options),
        ]
        for name, write in {"report.md": report_markdown, "report.html": report_html}.items():
            write_whole(reports / name, write(reports.name, list(filter(None, sections))).encode())

    main = tables["optimizers"] + tables["crossed"] if tables["crossed"] else tables["methods"] or tables["optimizers"]
    twins = tables["gap"] if results.summary["parameter_distance"].notna().any() else []
    _print([*main, *twins, *tables["published"]])
    print("", *found, *figures[-1].points, sep="\n")
    print(f"\nFor a browser: {reports / 'report.html'}\nReport: {reports / 'report.md'}")


def _tables(results: Results, compared: Sequence[Contest], worth: Sequence[Worth]) -> dict[str, list[Table]]:
    """By the name of their file."""
    return {
        "methods": [score_table(each) for each in compared if each.subject == "Methods"],
        "optimizers": [score_table(each) for each in compared if each.subject == "Optimizers"],
        "crossed": crossed_tables(results.summary),
        "published": published_tables(results.summary),
        "reach": [reach_table(each.rows, each.reach) for each in worth if each.reach],
        "equivalents": [equivalents_table(each.rows, each.equivalents) for each in worth if each.equivalents],
        **{name: detail_tables(results.summary, subject) for name, subject in SUBJECTS.items()},
    }


def _print(tables: Sequence[Table]) -> None:
    """A terminal is no place for a sweep of thousands."""
    rows = 0
    for table in tables:
        if (rows := rows + len(table.rows)) > MOST_PRINTED_ROWS:
            print(f"\nFrom {table.title} on, the tables are too long to print here.")
            return
        print_table(table)
