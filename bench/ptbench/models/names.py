"""The names of our own models, which a suite can be checked against without importing torch."""

import functools
import re

from ptbench import own_code
from ptbench.errors import unknown
from ptbench.spelling import respell

LENET_WIDTHS = {"lenet_s": 16, "lenet_m": 32, "lenet_l": 64}
COMMON_WRNS = ("wrn_10_1", "wrn_16_2", "wrn_16_4", "wrn_28_10")
WRN_RULE = "wrn_D_K for any depth D of 10, 16, 22, 28, ... and width K of 1 or more"
TIMM_RULE = "resnet18, densenet121 or any other name in timm.list_models()"
OWN_RULE = "module:Class for a model of your own"


def wrn_size(name: str) -> tuple[int, int] | None:
    """The blocks per stage and the width that a name stands for, if it is a WideResNet's."""
    match = re.fullmatch(r"wrn_([1-9][0-9]+)_([1-9][0-9]*)", name)
    if not match or int(match[1]) % 6 != 4:
        return None
    return (int(match[1]) - 4) // 6, int(match[2])


def is_ours(name: str) -> bool:
    return name in LENET_WIDTHS or wrn_size(name) is not None


def unknown_model(name: str, others: list[str]) -> str:
    return unknown("model", name, [*LENET_WIDTHS, *COMMON_WRNS, WRN_RULE, TIMM_RULE, OWN_RULE], others)


@functools.cache
def timm_names() -> list[str]:
    import timm  # slow to import

    return timm.list_models()


def model_name(typed: str) -> str:
    """The name that is meant. One that looks like timm's is checked later, when that has been imported."""
    if own_code.is_target(typed):
        return typed
    if not typed.lower().startswith(("wrn", "lenet")):
        return typed if re.fullmatch("[a-z0-9_]+", typed) else respell(typed, timm_names())
    name = respell(typed, [*LENET_WIDTHS, "_".join(["wrn", *re.findall("[0-9]+", typed)])])
    if not is_ours(name):
        raise ValueError(unknown_model(typed, []))
    return name
