"""From a method's table to its entries."""

import itertools
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from ptbench.data.names import BUILT_IN_DATA
from ptbench.describe.optimizers import CONSTANTS
from ptbench.methods.registry import ALIASES, resolve
from ptbench.spelling import respell
from ptbench.suites import files
from ptbench.suites.entry import Entry
from ptbench.suites.schema import Grid, Outline, Sample, Train, as_list, check_keys, respelt, validate

EpochFlops = Callable[[str, str, Sample], int]
"""What training takes for one pass over a data set, given its name, a model's, and which of the images are used."""


class MethodTable:
    """One `[methods.NAME]`, whose size is known before its sweep is expanded."""

    def __init__(self, name: str, top: files.Table, outline: Outline, own_data: Collection[str]) -> None:
        self.name, self.own, self.train = name, outline.methods[name], outline.train
        self.kind = respell(str(self.own.get("kind", name)), ALIASES)
        try:
            self.method_class = resolve(self.kind)
        except ValueError as error:
            raise ValueError(f"methods.{name}.kind: {error}") from error
        fields = self.method_class.model_fields
        self.shadowed = [key for key in CONSTANTS if key in fields]  # a method may have an eps of its own
        if both := [key for key in self.shadowed if key in self.train]:
            raise ValueError(
                f"train.{both[0]}: {self.kind} has a field of that name; set it in each method's table instead"
            )
        check_keys(self.own, ["kind", *fields, *Train.model_fields, *Grid.model_fields], f"methods.{name}.")
        self.grid = validate(Grid, top | self.own, self.place)
        self.budgets = self.grid.epochs or outline.flops or []
        if not self.budgets:
            raise ValueError("epochs: this key is required, unless flops gives the budget")
        self.datasets = {
            each if each in own_data else respell(each, BUILT_IN_DATA): None for each in self.grid.datasets
        }
        self.settings = {key: value for key, value in (self.train | self.own).items() if key not in Grid.model_fields}
        self.swept = [key for key, value in self.settings.items() if isinstance(value, list)]
        if empty := [key for key in self.swept if not self.settings[key]]:
            raise ValueError(
                f"{self.place(empty[0])}: the list is empty; allowed: a value, or a list of values to sweep"
            )

    def place(self, key: str) -> str:
        """The dotted path at which a key was written."""
        if key not in self.own and key in self.train:
            return f"train.{key}"
        return key if key not in self.own and key in Grid.model_fields else f"methods.{self.name}.{key}".rstrip(".")

    def entries(self, sample: Sample, epoch_flops: EpochFlops) -> Iterator[Entry]:
        places = [
            (dataset, model, budget)
            for dataset, model in itertools.product(self.datasets, self.grid.models)
            for budget in self.grid.epochs or _epochs_for(self.budgets, epoch_flops(dataset, model, sample), model)
        ]
        for values in itertools.product(*map(as_list, self.settings.values())):
            typed = dict(zip(self.settings, values, strict=True))
            point = respelt(self.method_class, respelt(Train, typed))
            method = validate(self.method_class, point, self.place)
            train = validate(Train, point | dict.fromkeys(self.shadowed), self.place)
            checked = dict(train) | dict(method)
            point |= {key: checked[key] for key in self.swept if checked.get(key) == point[key]}  # 1.0 for 1
            label, typed_label = self._label(point), self._label(typed)
            for (dataset, model, budget), seed in itertools.product(places, range(self.grid.seeds)):
                yield Entry(
                    table=self.name,
                    label=label,
                    typed_label=typed_label,
                    kind=self.kind,
                    method=method,
                    train=train,
                    sample=sample,
                    dataset=dataset,
                    model=model,
                    budget=budget,
                    seed=seed,
                )

    def _label(self, point: files.Table) -> str:
        values = ",".join(f"{key}={_text(point[key])}" for key in self.swept)
        return f"{self.name}[{values}]" if values else self.name


def _epochs_for(budgets: Sequence[float], epoch_flops: int, model: str) -> list[int]:
    """To the nearest, so that a row's train_flops, which lacks the partial batches, gives that row's budget."""
    if round(min(budgets) / epoch_flops) < 1:
        raise ValueError(
            f"flops: {min(budgets):.3g} is less than an epoch of {model}; allowed: {epoch_flops:.3g} or more"
        )
    return list(dict.fromkeys(round(flops / epoch_flops) for flops in budgets))


def _text(value: Any) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)
