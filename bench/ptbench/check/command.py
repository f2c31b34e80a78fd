"""Pairing two folders' rows, and printing the verdict."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ptbench.check.findings import Finding, Pair, Tolerance, find
from ptbench.errors import BadInput, Exit
from ptbench.report.document import Table
from ptbench.report.formats.terminal import print_table
from ptbench.report.frames import read_summary, row_name
from ptbench.report.wording import setting_name
from ptbench.results.csv_files import Line
from ptbench.suites.slices import select, written_names

LISTED_SEEDS = 5

EXPLANATIONS = {
    "same execution": "Same execution: both sides come from one training, so comparing them shows nothing. "
    "Train one side with --fresh, into a results folder of its own.",
    "other images": "Other images: the sides were not trained and scored on the same data.",
    "missing": "Missing: finish the suite, or name the slice to check with --only.",
}


def check(results: Path, against: Path, tolerance: Tolerance, only: Sequence[str] = ()) -> Exit:
    now, expected = _rows(results), _rows(against)
    if not expected:
        raise BadInput(f"{against / 'summary.csv'} has no rows to check against")
    chosen = select(list(expected), written_names, only, str(against))
    pairs = [Pair(expected[name], now.get(name)) for name in chosen]
    findings = find(pairs, tolerance)
    compared = sum(bool(before["ok"] and after and after["ok"]) for before, after in pairs)

    if findings:
        print_table(_table(findings, f"What moved in {results}, against {against}"))
        print()
    for note in _notes(pairs, len(now.keys() - expected.keys())):
        print(note)
    way = "moves" if tolerance.two_sided else "worsens"
    print(
        f"A method fails if its mean over paired seeds {way} by more than {tolerance.accuracy:g} in accuracy (%) "
        f"or {tolerance.nll:g} in NLL, or if its cost changes."
    )
    if findings:
        print(f"Failed: {len({row_name(row) for finding in findings for row in finding.rows})} of {len(pairs)} rows.")
    elif not compared:
        print("Failed: no row has scores on both sides.")
    else:
        print(f"Passed: {compared} of {len(pairs)} rows compared.")
    return Exit.COMPLETE if compared and not findings else Exit.FAILED


def _rows(folder: Path) -> dict[tuple[str, ...], Line]:
    return {row_name(row): row for row in read_summary(folder).to_dict("records")}


def _table(findings: list[Finding], title: str) -> Table:
    groups: dict[str, list[list[str]]] = {}
    for rows, what, *figures in findings:
        dataset, model, label, budget, _ = row_name(rows[0])
        seeds = ",".join(row_name(row)[-1] for row in rows) if len(rows) <= LISTED_SEEDS else f"{len(rows)} of them"
        groups.setdefault(f"{setting_name(dataset, model)}, budget {budget}", []).append([label, seeds, what, *figures])
    found = {finding.what for finding in findings}
    caption = "\n".join(text for what, text in EXPLANATIONS.items() if what in found)
    return Table(
        title=title, caption=caption, headers=["Method", "Seeds", "What", "Before", "After", "Change"], groups=groups
    )


def _notes(pairs: list[Pair], new_rows: int) -> Iterator[str]:
    """What differs without failing the check."""
    both = [(before, after) for before, after in pairs if after]
    counts = {
        "that are new, and not compared": new_rows,
        "that had diverged before, and whose scores are not compared": sum(not before["ok"] for before, _ in both),
        "with other settings than before": sum(before["config"] != after["config"] for before, after in both),
        "in another precision than before": sum(before["precision"] != after["precision"] for before, after in both),
    }
    return (f"Rows {description}: {count}" for description, count in counts.items() if count)
