"""What goes wrong on a shared machine, done to real processes. Each test ends by comparing with an undisturbed run."""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
import safetensors.torch

from helpers import EVERY_METHOD, PRUNE_TUNE, ROOT, SINGLE, ended, wait_for

RUN = ("suite.toml", "--device", "cpu")
SMALL = f"{PRUNE_TUNE}{SINGLE}epochs = 24\n"
MIXED = re.sub(r"(\[methods.\w+\]\n)", r"\1epochs = 16\n", EVERY_METHOD) + '[methods.swa]\nlr = "tune"\n'

# A shell's background jobs ignore Ctrl-C.
AS_IN_A_TERMINAL = {"start_new_session": True, "preexec_fn": partial(signal.signal, signal.SIGINT, signal.SIG_DFL)}


@pytest.fixture(autouse=True)
def two_workers_of_one_thread(monkeypatch):
    """So that the figures are those of the undisturbed run in this process."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return tmp_path_factory.mktemp("undisturbed") / "whole"


@pytest.fixture
def small(project, undisturbed):
    project.write(SMALL, top="seeds = 2")
    if not undisturbed.exists():
        project.train(results=undisturbed)
    Path("whole").symlink_to(undisturbed)
    return project


def assert_it_ends_like_the_undisturbed_run(project, finished=None):
    """`finished` has the records that must not have been lost or made again."""
    project.finish(*RUN)
    assert project.figures() == project.figures("whole")
    assert project.stored().items() >= (finished or {}).items()


def assert_every_file_is_whole(project):
    readers = {".json": json.loads, ".safetensors": safetensors.torch.load, ".bits": safetensors.torch.load}
    for path, content in project.stored("*").items():
        if path.suffix != ".lock" and not path.name.startswith("partial-"):
            np.load(path) if path.suffix == ".npy" else readers[path.suffix](content)
    if Path("results/suite/summary.csv").exists():
        for part, whole in zip(project.figures(), project.figures("whole"), strict=True):
            assert [line for line in part if line not in whole] == []
    for page in Path("reports").glob("*/report.html"):
        assert page.read_text(encoding="utf-8").rstrip().endswith("</html>")


def changes(folder):
    """A condition that holds once a file in the folder, or in one of its folders, has come or gone."""

    def state():
        return [path.stat().st_mtime_ns for path in (Path(folder), *Path(folder).glob("*")) if path.is_dir()]

    before = state()
    return lambda: state() != before


def in_training(project):
    return any(project.folder.glob("results/runs/*/resume.safetensors"))


def workers(command):
    """Other children, such as lscpu, may end between being listed and being read."""
    found = []
    for child in psutil.Process(command.pid).children():
        with suppress(psutil.NoSuchProcess):
            if "spawn_main" in " ".join(child.cmdline()):
                found.append(child)
    return found


def test_twenty_kills_at_random_moments(project):
    project.write(MIXED, top="seeds = 3").train(results="whole")
    dice, finished, progress = random.Random(0), {}, set()
    for moment in ["start"] * 2 + ["training"] * 14 + ["writing"] * 4:
        wrote = changes("results/suite")
        command = project.start(*RUN, start_new_session=True)
        if moment == "training":
            files = set(project.folder.glob("results/runs/*/*.safetensors"))
            wait_for(lambda: set(project.folder.glob("results/runs/*/*.safetensors")) != files or wrote())  # noqa: B023
        if moment == "writing":
            wait_for(wrote)
        time.sleep(dice.uniform(0, 3 if moment == "start" else 0.3))
        dice.choice([os.kill, os.killpg])(command.pid, signal.SIGKILL)
        ended(command, -signal.SIGKILL)
        assert_every_file_is_whole(project)
        assert project.stored().items() >= finished.items()
        shutil.rmtree("reports", ignore_errors=True)  # or the last commands might end before they are killed
        progress.add(len(finished := project.stored()))
    assert len(progress) > 5, "the kills have to fall in different parts of the work"
    assert_it_ends_like_the_undisturbed_run(project, finished)


@pytest.mark.parametrize(("send", "stop"), [(os.killpg, "SIGINT"), (os.kill, "SIGTERM"), (os.killpg, "SIGTERM")])
def test_a_request_to_stop_reports_what_is_finished(small, send, stop):
    command = small.start(*RUN, **AS_IN_A_TERMINAL)
    wait_for(lambda: len(small.stored()) >= 3 and in_training(small))
    send(command.pid, signal.Signals[stop])
    output = ended(command, 75)
    assert "Stopped early" in output
    assert "failed" not in output
    assert 0 < len(small.lines()) < 4
    assert_every_file_is_whole(small)
    assert_it_ends_like_the_undisturbed_run(small, small.stored())


def test_ctrl_c_while_the_workers_start(small):
    command = small.start(*RUN, **AS_IN_A_TERMINAL)
    wait_for(lambda: workers(command))
    os.killpg(command.pid, signal.SIGINT)
    assert "0 of 4 rows are finished" in ended(command, 75)


def test_a_worker_that_dies_once_costs_nothing(small):
    command = small.start(*RUN)
    wait_for(lambda: in_training(small))
    workers(command)[0].kill()
    assert "trying again alone, after: its process ended with status -9" in ended(command)
    assert small.figures() == small.figures("whole")


TROUBLED = """
import os, pathlib, torch
from dataclasses import dataclass
from ptbench import Constant, Method

@dataclass(frozen=True)
class Troubled(Constant):
    def factor(self, step, epochs, steps_per_epoch):
        if step == 2 * steps_per_epoch and pathlib.Path("trouble").exists():
            {trouble}
        return 1.0

class Mine(Method):
    def checkpoints(self, base):
        return [base.replace(schedule=Troubled()).end()]
"""


@pytest.mark.parametrize(
    ("trouble", "words"),
    [("os.kill(os.getpid(), 9)", "its process ended with status -9"), ("torch.empty(2**58)", "out of memory")],
)
def test_a_run_that_always_dies_or_runs_out_of_memory_fails_alone(project, trouble, words):
    Path("troubled.py").write_text(TROUBLED.format(trouble=trouble))
    project.write('[methods.mine]\nkind = "troubled:Mine"\n' + SMALL).train(results="whole")
    Path("trouble").touch()
    assert f"mine, budget 4, seed 0: failed: {words}" in project.finish(*RUN, status=1)
    assert [row["method"] for row in project.lines()] == ["prune_tune", "single"]
    Path("trouble").unlink()
    assert_it_ends_like_the_undisturbed_run(project, project.stored())


def test_truncated_files_of_every_kind_are_made_again(small):
    small.train(only=["seed=0"])
    command = small.start(*RUN, start_new_session=True)
    wait_for(lambda: len(small.stored()) > 4 and in_training(small))
    os.killpg(command.pid, signal.SIGKILL)
    ended(command, -signal.SIGKILL)
    shutil.rmtree("results/suite")
    for path, content in small.stored("[er]*[sy]").items() | small.stored("masks.bits").items():
        path.write_bytes(content[: len(content) // 2])
    assert "What was damaged is set aside, and made again." in small.finish(*RUN)
    assert small.figures() == small.figures("whole")
    assert small.lines()[0]["mask_distance"] == small.lines(results="whole")[0]["mask_distance"]


@pytest.mark.skipif(
    subprocess.call("unshare --map-root-user --mount mount -t tmpfs disk /mnt", shell=True) != 0,
    reason="needs a small file system, in a namespace of its own",
)
@pytest.mark.parametrize("room", ["4k", "2m"])
def test_a_full_disk(small, room):
    """The smaller has no room even for the CSV files, and the larger fills up during training."""
    script = f"""
        mkdir disk && mount -t tmpfs -o size={room} disk disk
        bash "$@" --results disk
        status=$?
        cp -r disk results
        exit $status
    """
    command = subprocess.Popen(
        ["unshare", "--map-root-user", "--mount", "bash", "-c", script, "-", ROOT / "run_all.sh", *RUN],
        env=os.environ | {"PYTHON": sys.executable, "PTBENCH_DATA": "data", "PTBENCH_REPORTS": "reports"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert re.search(r"No space left on device: 'disk/runs/\w+/\w+", ended(command, 1))
    assert_every_file_is_whole(small)
    assert small.stored("partial-*") == {}
    assert_it_ends_like_the_undisturbed_run(small, small.stored())


COUNTED = """
import os, time
from dataclasses import dataclass
from ptbench import Constant, Method

@dataclass(frozen=True)
class Counted(Constant):
    name: str

    def factor(self, step, epochs, steps_per_epoch):
        if step % steps_per_epoch == 0:
            with open("epochs.log", "a") as log:
                print(self.name, step, file=log)
            if "SLURM_JOB_ID" in os.environ and "SLURM_RESTART_COUNT" not in os.environ:
                time.sleep(0.1)  # time to be preempted in
        return 1.0

class Mine(Method):
    def checkpoints(self, base):
        return [base.replace(member=m, epochs=20, schedule=Counted(f"{base.seed}-{m}")).end() for m in range(3)]
"""


@pytest.mark.parametrize("slices", [([], []), (["seed=0", "seed=1"], ["seed=1", "seed=2"])])
def test_two_commands_train_each_run_once_and_lose_no_row(project, slices):
    Path("counted.py").write_text(COUNTED)
    project.write(f'[methods.mine]\nkind = "counted:Mine"\n{PRUNE_TUNE}lr = "tune"', "seeds = 3").train(results="whole")
    epochs = sorted(Path("epochs.log").read_text().splitlines())
    Path("epochs.log").unlink()
    for command in [project.start(*RUN, *(f"--only={each}" for each in only)) for only in slices]:
        ended(command)
    assert sorted(Path("epochs.log").read_text().splitlines()) == epochs
    assert project.figures() == project.figures("whole")
    assert [line["nll"] for line in project.lines("trials")] == [
        line["nll"] for line in project.lines("trials", "whole")
    ]
    assert "unfinished" not in Path("reports/suite/report.md").read_text(encoding="utf-8")


def test_editing_the_suite_under_a_command_mixes_nothing_and_deletes_no_run(small):
    command = small.start(*RUN)
    wait_for(lambda: in_training(small))
    small.write(SMALL + "lr = 0.01", top="seeds = 2")
    ended(command)
    assert small.figures() == small.figures("whole")
    old = small.stored()
    small.finish(*RUN, "--only", "seed=0")
    assert [(row["method"], row["lr"]) for row in small.lines()] == [("prune_tune", "0.05")] * 2 + [("single", "0.01")]
    assert len(small.lines("superseded")) == 2
    assert small.stored().items() > old.items()
