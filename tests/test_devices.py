"""Several devices, and runs side by side of which one fails. CPUs with numbers stand in for GPUs."""

import dataclasses
import time
from pathlib import Path

import pytest
import torch

from helpers import PRUNE_TUNE, SINGLE
from ptbench.progress import Display
from ptbench.training import scheduler
from ptbench.training.placement import find_device, native_precision, place

TWO = {"device": torch.device("cpu:0"), "other_devices": (torch.device("cpu:1"),), "workers": 1, "threads": 1}

FAULTY = """
from dataclasses import dataclass
from ptbench import Constant, Method

@dataclass(frozen=True)
class Greedy(Constant):
    def factor(self, step, epochs, steps_per_epoch):
        return 1.0 if step < 2 * steps_per_epoch else bytearray(2**60)

class Faulty(Method):
    def checkpoints(self, base):
        return [base.replace(schedule=Greedy()).end()]
"""


@pytest.fixture
def three_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7 if device.index == 2 else 9, 0))


@pytest.mark.parametrize(("name", "indices"), [("auto", [0, 1, 2]), ("cuda", [0, 1, 2]), ("cuda:1", [1])])
def test_every_visible_gpu_gets_one_worker_unless_one_is_named(project, request, name, indices):
    jobs = project.write().experiment().jobs
    request.getfixturevalue("three_gpus")
    placement = place(find_device(name), jobs, 1)
    assert ([device.index for device in placement.devices], placement.workers) == (indices, 1)
    assert native_precision(find_device(name)) == ("float32" if 2 in indices else "bfloat16")


def test_runs_spread_over_the_devices_and_children_start_while_another_run_trains(project, monkeypatch):
    experiment = project.write('[methods.endless]\nkind = "single"\nepochs = 1000000\n' + PRUNE_TUNE).experiment()
    endless, *family = experiment.jobs
    sent, send = [], scheduler._Worker.send

    def note(worker, message):
        sent.append((message, worker.placement.device.index))
        send(worker, message)

    def stop_when_the_children_are_done():
        if running.unfinished == {endless}:
            raise KeyboardInterrupt

    monkeypatch.setattr(scheduler._Worker, "send", note)
    placement = dataclasses.replace(experiment.placement, **TWO, lanes=2)
    with pytest.raises(KeyboardInterrupt), scheduler.Scheduler(experiment.store, placement) as running:
        display = Display(experiment.epochs_left)
        running.run(experiment.jobs, display, time.monotonic() + 120, stop_when_the_children_are_done)
    assert [index for message, index in sent if message in experiment.jobs][:3] == [0, 1, 1]
    assert all(experiment.store.record(job.run) for job in family)


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_suite_runs_on_several_gpus(project):
    experiment = project.write(PRUNE_TUNE, top="seeds = 4").experiment(device=find_device("auto"))
    experiment.train()
    assert (len(experiment.placement.devices), experiment.write_results()) == (torch.cuda.device_count(), 0)


def test_of_runs_side_by_side_only_the_faulty_one_fails(project, capsys):
    Path("faulty.py").write_text(FAULTY)
    experiment = project.write(SINGLE + 'epochs = 30\n[methods.faulty]\nkind = "faulty:Faulty"').experiment()
    experiment.placement = dataclasses.replace(experiment.placement, workers=1, threads=1, lanes=2)
    experiment.train()
    assert (experiment.failures, experiment.write_results()) == (1, 1)
    assert [row["method"] for row in project.lines()] == ["single"]
    output = capsys.readouterr().out
    assert (output.count("trying again alone"), output.count("failed: out of memory")) == (2, 1)


def test_finished_rows_are_written_while_others_train(project, monkeypatch):
    monkeypatch.setattr("ptbench.experiment.SECONDS_BETWEEN_WRITING", 0)
    experiment = project.write(SINGLE + '[methods.endless]\nkind = "single"\nepochs = 1000000\n').experiment()
    add = experiment.folder.add

    def add_and_stop_at_the_first_row(results):
        if add(results):
            raise KeyboardInterrupt

    monkeypatch.setattr(experiment.folder, "add", add_and_stop_at_the_first_row)
    with pytest.raises(KeyboardInterrupt):
        experiment.train(time.monotonic() + 120)
    assert [row["method"] for row in project.lines()] == ["single"]
