"""Exit statuses, and the errors that reach the user as one message with no traceback."""

import difflib
from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    COMPLETE = 0
    FAILED = 1
    BAD_INPUT = 2
    UNFINISHED = 75


class BadInput(Exception):
    """A suite, option, device or file that cannot be used. The message says what to change."""


class DataUnavailable(BadInput):
    """A data set that is neither in the data folder nor downloadable."""


def unknown(what: str, name: object, allowed: Iterable[object], unlisted: Iterable[str] = ()) -> str:
    """The sentence for a name that is not among the allowed ones. `unlisted` are too many to list, but can be meant."""
    names = [str(each) for each in allowed]
    close = difflib.get_close_matches(str(name).lower(), [*names, *unlisted], n=1)
    hint = f" (did you mean '{close[0]}'?)" if close else ""
    return f"unknown {what} '{name}'{hint}; allowed: {', '.join(names)}"
