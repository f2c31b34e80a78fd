"""From a suite's name to its table of keys, with `extends` and `--set` applied."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ptbench import own_code
from ptbench.errors import BadInput, unknown
from ptbench.methods.registry import ALIASES
from ptbench.spelling import respell
from ptbench.suites.schema import Train

Table = dict[str, Any]

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
BUDGET_KEYS = {"epochs", "flops"}  # either replaces the other


def locate(suite: str, folder: Path = Path()) -> Path:
    if suite in BUILT_IN:
        return BUILT_IN[suite]
    if not (folder / suite).is_file():
        nearby = [str(Path(suite).parent / each.name) for each in (folder / suite).parent.glob("*.toml")]
        raise BadInput(unknown("suite", suite, [*BUILT_IN, "the path of a TOML file"], nearby))
    return folder / suite


def read(path: Path, extended_by: tuple[Path, ...] = ()) -> Table:
    if path.resolve() in extended_by:
        raise BadInput("the suites extend each other in a circle")
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadInput(f"{path}: cannot be read as TOML in UTF-8: {error}") from error
    if path not in BUILT_IN.values():
        own_code.search_last(path.resolve().parent)
    if "extends" not in table:
        return change({}, table)
    try:
        base = read(locate(str(table.pop("extends")), path.parent), (*extended_by, path.resolve()))
    except BadInput as error:
        raise BadInput(f"{path}: extends: {error}") from error
    return change(base, table)


def change(base: Table, changes: Table) -> Table:
    """Merge two suites. A method's table without a kind is named for a kind or a table of the base, however spelt."""
    if isinstance(methods := changes.get("methods"), dict):
        inherited = base["methods"] if isinstance(base.get("methods"), dict) else {}
        named: Table = {}
        for typed, table in methods.items():
            has_kind = isinstance(table, dict) and "kind" in table
            name = typed if has_kind else respell(typed, inherited)
            name = name if has_kind or name in inherited else respell(name, ALIASES)
            if name != typed and (name in methods or name in named):
                raise BadInput(f"methods.{typed}: another table is also {name}; remove one, or give it a kind")
            named[name] = table
        changes = changes | {"methods": named}
    if not BUDGET_KEYS.isdisjoint(changes):
        base = {key: value for key, value in base.items() if key not in BUDGET_KEYS}
    return _merge(base, changes)


def _merge(base: Table, changes: Table) -> Table:
    """Tables merge key by key; any other value replaces the base's."""
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if both_tables else value
    return merged


def assignment(text: str, option: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value:
        raise BadInput(f"{option} {text}: write it as KEY=VALUE")
    return key, value


def override(table: Table, assignments: Sequence[str]) -> Table:
    """Apply `--set`. A key is a dotted TOML key, where `lr` stands for `train.lr`; a word needs no quotes."""
    for text in assignments:
        key, value = assignment(text, "--set")
        if key in Train.model_fields:
            key = f"train.{key}"
        try:
            changes = tomllib.loads(f"{key} = {value}")
        except ValueError:
            try:
                changes = tomllib.loads(f"{key} = '''{value}'''")
            except ValueError as error:
                raise BadInput(f"--set {text}: '{key}' is not a key, such as epochs or methods.adam.lr") from error
        table = change(table, changes)
    return table
