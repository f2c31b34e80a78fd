"""The keys of a suite file, and the message for a wrong one."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from ptbench.describe.optimizers import USUAL_RATES, OptimizerName
from ptbench.describe.run import Precision
from ptbench.errors import unknown
from ptbench.methods.base import Settings
from ptbench.models.names import model_name
from ptbench.spelling import respell

Combine = Literal["softmax", "logits", "vote"]

T = TypeVar("T")
S = TypeVar("S", bound=Settings)


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


Several = Annotated[
    list[T],
    Field(min_length=1),
    BeforeValidator(as_list),
    AfterValidator(lambda values: list(dict.fromkeys(values))),
]


class Grid(Settings):
    """What a method is run on. Top-level keys, which a method's table may override."""

    datasets: Several[str]
    models: Several[Annotated[str, AfterValidator(model_name)]]
    epochs: Several[PositiveInt] | None = None  # the top-level flops stands in for it
    seeds: PositiveInt = 1


class Sample(Settings):
    """Which images are used. Top-level keys, the same for every method."""

    train_size: PositiveInt | None = None
    test_size: PositiveInt | None = None
    evaluate_on: Literal["test", "validation"] = "test"


class Outline(Settings):
    """The remaining top-level keys."""

    flops: Several[PositiveFloat] | None = None
    reference: str | None = None
    note: str = ""
    corrupted: bool = True
    training_curves: bool = False
    train: dict[str, Any] = Field(default_factory=dict)
    methods: dict[str, dict[str, Any]] = Field(min_length=1)


class Train(Settings):
    """The `[train]` table, whose keys a method's table may override."""

    optimizer: OptimizerName = "nesterov"
    lr: PositiveFloat | Literal["tune"] | None = None
    trial_seeds: PositiveInt = 1
    beta1: float | None = Field(default=None, ge=0, lt=1)
    beta2: float | None = Field(default=None, ge=0, lt=1)
    eps: float | None = Field(default=None, ge=1e-30)  # float32 would take much less for 0, and divide 0 by it
    schedule: Literal["linear_decay", "constant", "cosine", "one_cycle"] = "linear_decay"
    weight_decay: NonNegativeFloat = 5e-4
    batch_size: PositiveInt | Literal["full"] = 128
    augment: bool = True
    precision: Literal["auto", Precision] = "auto"
    combine: Combine = "softmax"
    twins: bool = False

    @property
    def rate(self) -> float:
        """For `lr = "tune"`, where the search starts."""
        return USUAL_RATES[self.optimizer] if self.lr is None or self.lr == "tune" else self.lr


TOP_KEYS = [*Grid.model_fields, *Sample.model_fields, *Outline.model_fields, "extends"]

# What other tools call a key, where that is too unlike ours to be suggested by its letters.
OTHER_NAMES = {
    **{"learning_rate": "lr", "wd": "weight_decay", "bs": "batch_size", "momentum": "beta1", "epsilon": "eps"},
    **{"data": "datasets", "arch": "models", "budget": "epochs", "repeats": "seeds", "ensemble_size": "members"},
}


def check_keys(table: Iterable[str], allowed: list[str], prefix: str) -> None:
    for key in table:
        if key in allowed:
            continue
        meant = OTHER_NAMES.get(respell(key, OTHER_NAMES), key)
        if meant in allowed:
            problem = f"unknown key '{key}' (did you mean '{meant}'?)"
        elif meant in Train.model_fields:
            problem = f"write {meant} under [train], or in a method's table"
        elif meant in TOP_KEYS:
            problem = f"write {meant} at the top of the file, before the first table"
        else:
            problem = unknown("key", key, allowed)
        raise ValueError(f"{prefix}{key}: {problem}")


def respelt(schema: type[Settings], table: dict[str, Any]) -> dict[str, Any]:
    """With the schema's own spelling of each of its words, such as adam for Adam."""

    def words(annotation: Any) -> list[str]:
        return [annotation] if isinstance(annotation, str) else [w for a in get_args(annotation) for w in words(a)]

    texts = {key: field for key, field in schema.model_fields.items() if isinstance(table.get(key), str)}
    return table | {key: respell(table[key], words(field.annotation)) for key, field in texts.items()}


def validate(schema: type[S], table: dict[str, Any], place: Callable[[str], str] = str) -> S:
    """Check the keys of `table` that are the schema's. `place` gives the dotted path at which a key was written."""
    try:
        return schema.model_validate({key: table[key] for key in schema.model_fields if key in table})
    except ValidationError as failure:
        errors = failure.errors()
        first = errors[0]
        key = str(first["loc"][0]) if first["loc"] else ""
        if first["type"] == "missing":
            problem = "this key is required"
        elif first["type"] == "value_error":
            problem = str(first["ctx"]["error"])
        else:
            # A key that takes several types fails once for each.
            rules = dict.fromkeys(error["msg"] for error in errors if error["loc"][:1] == first["loc"][:1])
            problem = f"{first['input']!r} is not allowed; it {' or '.join(r.removeprefix('Input ') for r in rules)}"
        raise ValueError(f"{place(key)}: {problem}") from failure
