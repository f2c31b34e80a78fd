"""Keeping requests to stop away from workers. Terminals and clusters send them to every process."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker

REQUESTS_TO_STOP = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2)


@contextmanager
def held_back() -> Iterator[None]:
    """A request takes effect when the block ends. A process that is started in the block never receives one.

    The process inherits this thread's mask. The mask alone would not protect the block, since another thread can
    receive the signal, and Python then runs the handler in this one.
    """
    arrived: list[int] = []
    try:
        with ExitStack() as undo:
            for request in REQUESTS_TO_STOP:
                handler = signal.signal(request, lambda number, _: arrived.append(number))
                undo.callback(signal.signal, request, handler)
            resource_tracker.ensure_running()  # starting it later would unblock the signals
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, REQUESTS_TO_STOP)
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            yield
    finally:
        for number in arrived:
            signal.raise_signal(number)
