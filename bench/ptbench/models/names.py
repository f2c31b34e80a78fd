"""Model names, which a suite can be checked against without importing torch."""

import re

from ptbench.errors import unknown

LENET_WIDTHS = {"lenet_s": 16, "lenet_m": 32, "lenet_l": 64}
COMMON_WRNS = ("wrn_10_1", "wrn_16_2", "wrn_16_4", "wrn_28_10")
WRN_RULE = "wrn_D_K for any depth D of 10, 16, 22, 28, ... and width K of 1 or more"


def wrn_size(name: str) -> tuple[int, int] | None:
    """The blocks per stage and the width that a name stands for, if it is a WideResNet's."""
    match = re.fullmatch(r"wrn_([1-9][0-9]+)_([1-9][0-9]*)", name)
    if not match or int(match[1]) % 6 != 4:
        return None
    return (int(match[1]) - 4) // 6, int(match[2])


def check_model_name(name: str) -> str:
    if name not in LENET_WIDTHS and not wrn_size(name):
        raise ValueError(unknown("model", name, [*LENET_WIDTHS, *COMMON_WRNS, WRN_RULE]))
    return name
