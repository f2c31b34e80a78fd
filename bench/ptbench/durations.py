"""Lengths of time as people type and read them."""

import re

from ptbench.errors import BadInput

_NUMBER = r"(\d+(?:\.\d+)?)"
_UNITS = {"d": 86400, "h": 3600, "m(?:in)?": 60, "s?": 1}


def parse_time_limit(text: str, option: str = "--time-limit") -> float:
    pattern = "".join(f"(?:{_NUMBER}{unit})?" for unit in _UNITS)
    match = re.fullmatch(pattern, text.replace(" ", "").lower())
    seconds = sum(float(n or 0) * unit for n, unit in zip(match.groups(), _UNITS.values(), strict=True)) if match else 0
    if seconds <= 0:
        raise BadInput(f"{option} {text}: not a length of time; allowed: such as 90 (seconds), 90s, 10m or 1h30m")
    return seconds


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
