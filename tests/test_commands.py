"""Whole commands, with real worker processes."""

import dataclasses
import io
import os
import re
import signal
import time
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from rich.console import Console

from helpers import CPU, EVERY_METHOD, PRUNE_TUNE, SINGLE, wait_for
from ptbench import commands
from ptbench.data import cifar
from ptbench.durations import parse_time_limit
from ptbench.errors import BadInput, DataUnavailable, Exit
from ptbench.flops import epoch_flops, pass_flops
from ptbench.progress import Display
from ptbench.training import estimate
from ptbench.training.placement import place

ENDLESS = '[methods.endless]\nkind = "single"\nepochs = 1000000\n'


def test_a_suite_runs_from_end_to_end_and_a_second_time_trains_nothing(project, device):
    project.write(EVERY_METHOD + '[methods.wild]\nkind = "single"\nlr = 1e30\n')
    command = project.start("suite.toml", "--device", str(device))
    output, _ = command.communicate()
    assert command.returncode == 0, output
    assert "wild, budget 4, seed 0: diverged in epoch 1" in output
    assert "failed" not in output
    assert "\x1b" not in output
    assert "Accuracy (%)" in output
    assert re.search(r"Report: reports/suite/report.md\nTook .*, \d+% of it in training steps.\n$", output)
    assert [row["status"] for row in project.lines()] == ["ok"] * 6 + ["diverged"]
    assert (project.folder / "reports/suite/figures/progress.png").exists()

    before = project.lines()
    again = project.cli("run", "suite.toml", "--device", str(device))
    assert (again.exit_code, project.lines()) == (0, before)
    assert "Runs to train: 0 " in again.output


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_resumes_to_the_same_figures(project, stop, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # the same threads as the training in this process
    project.write(SINGLE + "epochs = 60\n").train(results="whole")
    hear_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    command = project.start("suite.toml", "--device", "cpu", start_new_session=True, preexec_fn=hear_ctrl_c)
    wait_for(lambda: list(project.folder.glob("results/runs/*/resume.safetensors")))
    os.killpg(command.pid, stop) if stop == signal.SIGINT else command.kill()
    output, _ = command.communicate()  # this also waits for the worker, which holds the pipe
    assert command.returncode == (75 if stop == signal.SIGINT else -stop)
    assert "Traceback" not in output
    assert 0 < project.train() < 60
    assert project.figures() == project.figures("whole")


def test_the_time_limit_stops_training_and_reports_what_is_finished(project, capsys):
    project.write(SINGLE + ENDLESS).train(only=["method=single"])
    status = commands.run(
        project.experiment(), project.folder / "reports", time.monotonic() + commands.REPORT_SECONDS + 1
    )
    assert status == Exit.UNFINISHED
    assert "1 of 2 rows are finished" in capsys.readouterr().out
    assert "Only 1 of 2 rows" in (page := (project.folder / "reports/suite/report.md").read_text(encoding="utf-8"))
    assert re.search(r"endless.* 0 of 1 .* unfinished", page)


def test_fresh_trains_again_and_leaves_the_store_alone(project):
    project.write().train()
    stored = {path: path.stat().st_mtime_ns for path in project.folder.glob("results/runs/**/*")}
    result = project.cli("run", "suite.toml", "--fresh", "--device", "cpu")
    assert (result.exit_code, len(project.lines())) == (0, 1)
    assert "[1 of 1] toy wrn_10_1 single" in result.output
    assert {path: path.stat().st_mtime_ns for path in project.folder.glob("results/runs/**/*")} == stored
    assert {path.name for path in project.folder.glob("results/*")} == {"runs", "suite"}


def test_lanes_give_the_same_figures(project):
    project.write(EVERY_METHOD).train(results="alone")
    experiment = project.experiment()
    experiment.placement = dataclasses.replace(experiment.placement, workers=1, threads=1, lanes=3)
    experiment.train()
    experiment.write_results()
    assert project.figures() == project.figures("alone")
    assert experiment.step_seconds == pytest.approx(
        sum(sum(experiment.store.record(job.run).seconds) for job in experiment.jobs)
    )


def test_without_a_compiler_training_goes_on_and_says_so_once(project, monkeypatch, capsys):
    monkeypatch.setenv("CXX", str(project.folder / "no-compiler"))
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(project.folder / "cache"))
    experiment = project.write(top="seeds = 2").experiment()
    experiment.placement = dataclasses.replace(experiment.placement, compiled=frozenset([experiment.jobs[0].run.model]))
    assert commands.run(experiment, project.folder / "reports") == Exit.COMPLETE
    assert capsys.readouterr().out.count("training goes on uncompiled") == 1


def test_a_run_that_fails_takes_only_its_children_with_it(project, capsys):
    experiment = project.write(PRUNE_TUNE + SINGLE).experiment()
    (experiment.store.folder(experiment.jobs[0].run) / "partial-resume.safetensors").mkdir(parents=True)
    assert commands.run(experiment, project.folder / "reports") == Exit.FAILED
    assert capsys.readouterr().out.count("its parent failed") == 2
    assert [row["method"] for row in project.lines()] == ["single"]


def test_a_run_that_another_command_holds_is_left_to_it(project):
    experiment = project.write().experiment()
    with experiment.store.lock(experiment.jobs[0].run):
        experiment.train(time.monotonic() + 0.2)
        assert experiment.write_results() == 1
    assert not experiment.failures


def test_plan_counts_and_estimates_without_training(project):
    project.write(SINGLE + PRUNE_TUNE).train(only=["method=single"])
    output = project.cli("plan", "suite.toml", "--device", "cpu").output
    for words in ("2 rows from 4 distinct runs", "Runs to train: 3 (4 epochs)", "already done: 1", "time:", "disk: 9"):
        assert words in output
    assert len(list(project.folder.glob("results/runs/*/"))) == 1


def test_an_estimate_covers_the_steps_that_it_has_no_time_for_and_stands_in_for_large_ones(project, monkeypatch):
    timed = []

    def a_second_for_each_teraflop(run, *_):
        timed.append(run.model.name)
        return SimpleNamespace(warm_up=list, close=list, epoch=lambda _: [pass_flops(run) / 1e12] * 99)

    monkeypatch.setattr(estimate, "Step", a_second_for_each_teraflop)
    monkeypatch.setattr(estimate, "take_steps", lambda epochs, _: sum(epochs[0]))
    monkeypatch.setattr(estimate, "TIMING_SECONDS", 0)
    monkeypatch.setattr(estimate, "TOTAL_SECONDS", -1)
    experiment = project.write().experiment('models=["wrn_10_1", "wrn_28_10"]', "batch_size=32")
    flops = sum(job.epochs * epoch_flops(job.run) for job in experiment.jobs)
    assert estimate.estimate_seconds(experiment.epochs_left, experiment.placement) == pytest.approx(1.05 * flops / 1e12)
    assert timed == ["wrn_10_4"]


def test_list_names_everything(project):
    output = project.cli("list").output
    assert all(name in output for name in ("standard", "prune_tune", "wrn_28_10", "lenet_l", "nesterov"))


def test_threads_do_not_depend_on_the_slice_or_the_store(project):
    whole = project.write(EVERY_METHOD).experiment().placement
    project.train(only=["method=adam"])
    assert project.experiment(only=["method=single"]).placement == project.experiment().placement == whole


def test_a_gpu_compiles_only_for_much_work_and_shares_itself_only_between_small_models(project):
    cuda = torch.device("cuda:0")
    small = place(cuda, project.write().experiment().jobs, 1)
    assert (small.capture, small.lanes, small.compiled) == (True, 4, frozenset())
    large = place(cuda, project.experiment("models=wrn_28_40", "epochs=10000", "batch_size=64").jobs, 1)
    assert (large.lanes, len(large.compiled)) == (1, 1)


@pytest.mark.parametrize(
    ("device_name", "seconds", "chosen"), [("cpu", 0, "quick"), ("cuda", 3500, "standard"), ("cuda", 3700, "quick")]
)
def test_the_suite_is_chosen_for_the_machine(device_name, seconds, chosen, monkeypatch, capsys):
    monkeypatch.setattr(commands, "estimate_seconds", lambda *_: seconds)
    experiment = commands.choose(
        lambda name: SimpleNamespace(name=name, jobs=[], placement=None), torch.device(device_name)
    )
    assert experiment.name == chosen
    assert f"Chose the suite {chosen}" in capsys.readouterr().out


def test_without_cifar_only_an_unnamed_suite_becomes_demo(project, monkeypatch):
    def unavailable(path):
        raise DataUnavailable(f"supply {path.name}")

    monkeypatch.setattr(cifar, "write_npz", unavailable)
    unnamed, named = project.cli("plan"), project.cli("run", "quick")
    assert "supply cifar10.npz\nChose the suite demo" in unnamed.output
    assert "demo: 54 rows" in unnamed.output
    assert (named.exit_code, named.output) == (2, "error: supply cifar10.npz\n")


def test_damaged_cifar_does_not_become_demo():
    def prepare(name):
        if name != "demo":
            raise BadInput("damaged")

    with pytest.raises(BadInput):
        commands.choose(prepare, CPU)


def test_a_terminal_shows_the_current_run_and_the_time_left(project):
    experiment = project.write('[methods."[bold]"]\nkind = "single"\n').experiment()
    console = Console(file=io.StringIO(), force_terminal=True, force_interactive=True, width=100, _environ={})
    with Display(experiment.epochs_left, console) as display:
        (job,) = experiment.pending
        display.started(job)
        display.reached(job, 1)
        display.bars.refresh()
    assert all(words in console.file.getvalue() for words in ("[bold], budget 4", "epoch 2 of 4", " left"))


@pytest.mark.parametrize(
    ("text", "seconds"), [("90", 90), ("90s", 90), ("10 min", 600), ("1.5h", 5400), ("1h30m", 5400), ("2d", 172800)]
)
def test_time_limits(text, seconds):
    assert parse_time_limit(text) == seconds
