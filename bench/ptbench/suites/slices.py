"""`--only`: a slice of some rows, by data set, model, method, budget or seed."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from ptbench.errors import BadInput, unknown
from ptbench.spelling import respell
from ptbench.suites.files import assignment

T = TypeVar("T")


class Names(NamedTuple):
    """What a row answers to, for each key."""

    dataset: list[str]
    model: list[str]
    method: list[str]
    budget: list[str]
    seed: list[str]


def written_names(name: Sequence[str]) -> Names:
    """Of a row of a CSV file, given by those five cells."""
    dataset, model, label, budget, seed = name
    return Names([dataset], [model], [label.partition("[")[0] or label, label], [budget], [seed])


def select(rows: Sequence[T], names: Callable[[T], Names], only: Sequence[str], origin: str) -> list[T]:
    """Values of one key are alternatives, and different keys must all match."""
    named = [names(row)._asdict() for row in rows]
    wanted: dict[str, set[str]] = {}
    for text in only:
        key, value = assignment(text, "--only")
        if key not in Names._fields:
            raise BadInput(f"--only {text}: {unknown('key', key, Names._fields)}")
        known = dict.fromkeys(name for each in named for name in each[key])
        if (value := respell(value, known)) not in known:
            raise BadInput(f"--only {text}: {origin}: {unknown(key, value, known)}")
        wanted.setdefault(key, set()).add(value)
    chosen = [row for row, each in zip(rows, named, strict=True) if all(wanted[key] & set(each[key]) for key in wanted)]
    if not chosen:
        raise BadInput(f"--only: no row of {origin} has {' and '.join(only)}")
    return chosen
