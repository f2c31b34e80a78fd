"""Names and sentences that several parts of a report share."""

import re
from collections.abc import Callable, Iterable

import pandas as pd

from ptbench.report.frames import finished

DATASET_NAMES = {"cifar10": "CIFAR-10", "cifar100": "CIFAR-100"}


def setting_name(dataset: str, model: str, between: str = ", ") -> str:
    return f"{DATASET_NAMES.get(dataset, dataset)}{between}{model}"


def listed(values: Iterable[object], most: int = 8) -> str:
    names = [f"{value:g}" if isinstance(value, float) else str(value) for value in dict.fromkeys(values)]
    if len(names) > most:
        names[most - 1 :] = [f"{len(names) - most + 1:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"


def other_seeds(count: int, usual: int) -> str:
    """What follows a figure that is from another number of seeds than its table says."""
    return "" if count == usual else f" ({counted(count, 'seed')})"


def sentences(*parts: object) -> str:
    """Those that are text, and not the false condition that stands in a sentence's place."""
    return " ".join(part for part in parts if part and isinstance(part, str))


def folded(text: str, width: Callable[[str], float], room: float) -> list[str]:
    """In lines that fit, broken after a space or between the parts of a label, and elsewhere only if need be."""
    if width(text) <= room:
        return [text]
    lines = [""]
    for word in re.split(r"(?<=[ ,;])(?![ \d])|(?<= )(?=\d)|(?=\[)", text):
        parts = [word] if width(word.rstrip(" ")) <= room else re.split(r"(?<=[_=-])", word)
        for piece in (each for part in parts for each in ([part] if width(part.rstrip(" ")) <= room else part)):
            if lines[-1] and width((lines[-1] + piece).rstrip(" ")) > room:
                lines.append("")
            lines[-1] += piece
    return [line.strip(" ") for line in lines]


def protocol(rows: pd.DataFrame) -> str:
    """The data, budgets and seeds of one data set's and model's rows."""
    first, budgets = rows.iloc[0], sorted(set(rows["budget"]))
    seeds = sorted(set(finished(rows).groupby(["budget", "method"]).size())) or [0]
    return (
        f"Trained on {first['train_images']:,.0f} images "
        f"and scored on {first['scored_images']:,.0f} {first['evaluate_on']} images at the last epoch; "
        f"budget{'s' * (len(budgets) > 1)} of {listed(budgets)} epoch{'s' * (budgets != [1])}; "
        f"{f'{seeds[0]} to ' * (len(seeds) > 1)}{counted(seeds[-1], 'seed')}."
    )


def notes(rows: pd.DataFrame) -> str:
    return sentences(*rows["note"].unique())
