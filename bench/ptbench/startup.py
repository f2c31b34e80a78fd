"""Starting a process quickly."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection


@contextmanager
def lasting() -> Iterator[None]:
    """For making what lives as long as the process: imports and plans.

    The garbage collector would otherwise search those millions of objects again and again, and once more at exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def start_worker(connection: Connection) -> None:
    with lasting():
        from ptbench.training import worker

    worker.main(connection)
