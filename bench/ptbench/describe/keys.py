"""Canonical descriptions of values, and the keys and seeds hashed from them."""

import dataclasses
import functools
import json
from typing import Any

from pydantic import BaseModel

from ptbench import own_code
from ptbench.files import digest_bytes

PROTOCOL = 1
"""Raise this when the same description would train other weights, so that no older run is reused."""

OWN_PACKAGES = ("ptbench", "ptbench_baselines")


def describe(value: object) -> Any:
    """Turn a value into JSON data.

    A field at its class's default is left out, so that adding a field keeps every stored key valid.
    In return a default, once released, never changes.
    """
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, tuple | list):
        return [describe(item) for item in value]
    if isinstance(value, dict):
        return {str(key): describe(item) for key, item in value.items()}
    cls: type = type(value)
    given = {name: describe(field) for name, default in _defaults(cls) if (field := getattr(value, name)) != default}
    return _identity(cls) | given


@functools.cache
def _defaults(cls: type) -> list[tuple[str, object]]:
    if issubclass(cls, BaseModel):
        return [(name, field.default) for name, field in cls.model_fields.items()]
    if dataclasses.is_dataclass(cls):
        return [(field.name, field.default) for field in dataclasses.fields(cls)]
    raise ValueError(f"a {cls.__name__} cannot be keyed; use numbers, text, tuples and frozen dataclasses")


@functools.cache
def _identity(cls: type) -> dict[str, str]:
    if cls.__module__.partition(".")[0] in OWN_PACKAGES:
        return {"class": cls.__name__}
    # Whole files count, since the class may call helpers.
    return {"class": cls.__name__, "class source": own_code.fingerprint(cls.__module__)}


def digest(value: object) -> str:
    """Sixteen hexadecimal digits that stand for a value."""
    return digest_bytes(json.dumps(describe(value), sort_keys=True).encode())


def derive_seed(repeat: int, member: int, purpose: str, epoch: int = 0) -> int:
    """A seed that depends on these four things alone, and so not on labels or the order of execution."""
    return int(digest([repeat, member, purpose, epoch]), 16) >> 1
