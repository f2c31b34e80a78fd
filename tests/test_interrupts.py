"""A request to stop at the worst moment. tests/slow/test_faults.py sends them to whole commands."""

import multiprocessing.util
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest


@pytest.fixture(params=[signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def request_to_stop(request):
    """Sends it to another thread, as the system may: torch and NumPy have theirs."""
    handler = signal.signal(request.param, signal.default_int_handler)
    with ThreadPoolExecutor(1) as other:
        other.submit(int).result()  # starts the thread, which would inherit a later mask
        yield lambda: other.submit(signal.raise_signal, request.param).result()
    assert signal.signal(request.param, handler) is signal.default_int_handler


def test_a_worker_that_is_being_started_is_stopped_too(project, monkeypatch, request_to_stop):
    experiment, workers, spawn = project.write().experiment(), [], multiprocessing.util.spawnv_passfds

    def spawn_and_interrupt(path, arguments, descriptors):
        pid = spawn(path, arguments, descriptors)
        if "--multiprocessing-fork" in arguments:
            workers.append(pid)
            request_to_stop()
        return pid

    monkeypatch.setattr(multiprocessing.util, "spawnv_passfds", spawn_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        experiment.train()
    assert [psutil.pid_exists(pid) for pid in workers] == [False]
