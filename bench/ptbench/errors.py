"""Exit statuses, and the errors that reach the user as one message with no traceback."""

import difflib
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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


class Damaged(BadInput):
    """A stored file that is not as it was written. `ptbench run` makes it again."""

    def __init__(self, path: object, reason: object) -> None:
        super().__init__(f"{path} is damaged ({reason})")


class RunFailed(Exception):
    """What a notebook gets in place of the exit status 1."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the process with one message, and with the status that fits."""
    try:
        yield
    except (BadInput, OSError, MemoryError) as error:
        print(f"error: {str(error) or 'out of memory'}", file=sys.stderr)
        sys.exit(int(Exit.BAD_INPUT if isinstance(error, BadInput) else Exit.FAILED))
    except KeyboardInterrupt:
        sys.exit(int(Exit.UNFINISHED))


def unknown(what: str, name: object, allowed: Iterable[object], unlisted: Iterable[str] = ()) -> str:
    """The sentence for a name that is not among the allowed ones. `unlisted` are too many to list, but can be meant."""
    names = [str(each) for each in allowed]
    by_lower_case = {each.lower(): each for each in (*unlisted, *names)}
    close = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    hint = f" (did you mean '{by_lower_case[close[0]]}'?)" if close else ""
    return f"unknown {what} '{name}'{hint}; allowed: {', '.join(names)}"
