"""Canonical descriptions of values, and the keys and seeds hashed from them."""

import dataclasses
import functools
import hashlib
import inspect
import json
import sys
from typing import Any

from pydantic import BaseModel

PROTOCOL = 1
"""Raise this when the same description would train other weights, so that no older run is reused."""

OWN_PACKAGES = ("ptbench", "ptbench_baselines")


def describe(value: object) -> Any:
    """Turn a value into JSON data.

    A field at its class's default is left out, so that adding a field keeps every stored key valid.
    In return a default, once released, never changes.
    """
    if isinstance(value, BaseModel):
        defaults = {name: field.default for name, field in type(value).model_fields.items()}
    elif dataclasses.is_dataclass(value):
        defaults = {field.name: field.default for field in dataclasses.fields(value)}
    elif isinstance(value, tuple | list):
        return [describe(item) for item in value]
    elif isinstance(value, float) and value.is_integer():
        return int(value)
    elif value is None or isinstance(value, str | int | float):
        return value
    elif isinstance(value, dict):
        return {str(key): describe(item) for key, item in value.items()}
    else:
        raise ValueError(f"a {type(value).__name__} cannot be keyed; use numbers, text, tuples and frozen dataclasses")
    fields = {name: getattr(value, name) for name in defaults}
    given = {name: describe(field) for name, field in fields.items() if field != defaults[name]}
    cls: type = type(value)
    return _identity(cls) | given


@functools.cache
def _identity(cls: type) -> dict[str, str]:
    if cls.__module__.partition(".")[0] in OWN_PACKAGES:
        return {"class": cls.__name__}
    # The whole file counts, since the class may call helpers beside it.
    return {"class": cls.__name__, "class source": digest(inspect.getsource(sys.modules[cls.__module__]))}


def digest(value: object) -> str:
    """Sixteen hexadecimal digits that stand for a value."""
    return hashlib.sha256(json.dumps(describe(value), sort_keys=True).encode()).hexdigest()[:16]


def derive_seed(repeat: int, member: int, purpose: str, epoch: int = 0) -> int:
    """A seed that depends on these four things alone, and so not on labels or the order of execution."""
    return int(digest([repeat, member, purpose, epoch]), 16) >> 1
