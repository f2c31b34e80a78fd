"""`--slurm` on a real cluster of one node. These never submit to any other: run them inside with-slurm.sh."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest
from test_faults import COUNTED, TROUBLED

from helpers import PRUNE_TUNE, SINGLE, ended, wait_for

pytestmark = pytest.mark.skipif("PTBENCH_TEST_SLURM" not in os.environ, reason="needs tests/slow/with-slurm.sh")

ON_SLURM = ("suite.toml", "--slurm", "--sbatch", "cpus-per-task=1")


def slurm(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def queue(columns="%i", *options):
    return slurm("squeue", "--noheader", "--array", f"--format={columns}", *options).splitlines()


def logs(task="*"):
    return "".join(path.read_text() for path in Path("results").glob(f"*/slurm/{task}/*.out"))


@pytest.fixture(autouse=True)
def empty_queue():
    yield
    slurm("scancel", "--me", "--signal=KILL")
    wait_for(lambda: not queue())


def test_demo_gives_the_figures_of_a_local_run(project, monkeypatch):
    output = project.finish("demo", "--slurm")
    assert "Submitted 3 tasks" in output
    assert "Accuracy (%)" in output
    assert "Submitted" not in project.finish("demo", "--slurm")
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    project.finish("demo", "--results", "local")
    for file in ("summary", "curves", "predictions"):
        there, here = (project.lines(file, results, "demo") for results in ("results", "local"))
        of_the_clock = dict.fromkeys(["train_seconds", "execution"])
        assert [line | of_the_clock for line in there] == [line | of_the_clock for line in here]
    assert len(here) == 54


def test_trials_finish_first_and_the_tasks_go_on_without_the_command(project):
    project.write(f'{SINGLE}lr = "tune"\n{PRUNE_TUNE}', top="seeds = 2").train(results="whole")
    options = (*ON_SLURM, "--partition", "other", "--task-time", "1h30m")
    command = project.start(*options)
    wait_for(lambda: len(queue()) == 3)
    assert set(queue("%P %l %C")) == {"other 1:30:00 1"}
    assert sum("afterany" in each for each in queue("%E")) == 2
    assert "2 tasks, after 1 for tuning" in next(line for line in command.stdout if line.startswith("Submitted"))
    next(line for line in command.stdout if "rows are finished" in line)
    command.send_signal(signal.SIGTERM)
    assert "The tasks go on" in ended(command, 75)
    assert "in the queue already" in project.finish(*options)
    assert project.figures() == project.figures("whole")
    assert re.findall(r"Runs to train: (\d+)", logs()) == ["4", "4"]


@pytest.mark.parametrize("by", ["a signal", "a job of higher priority"])
def test_a_preempted_task_is_requeued_and_resumes(project, by):
    Path("counted.py").write_text(COUNTED.replace("epochs=20", "epochs=150").replace("range(3)", "range(1)"))
    project.write('[methods.mine]\nkind = "counted:Mine"', top="seeds = 2").train(results="whole")
    Path("epochs.log").write_text("")
    command = project.start(*ON_SLURM)
    wait_for(lambda: "0-0 60\n" in Path("epochs.log").read_text())
    if by == "a signal":
        slurm("scancel", "--signal=USR2", min(queue("%i", "--states=running")))
    else:
        slurm("srun", "--partition=other", "--cpus-per-task=2", "true")
    assert "pending" in ended(command)
    first, second = map(int, re.findall(r"Runs to train: \d \((\d+)", logs("*_0")))
    assert 0 < second < first == 150
    assert Path("epochs.log").read_text().count("0-0 0\n") == 1
    assert project.figures() == project.figures("whole")


def test_a_task_that_fails_is_named_and_the_others_go_on(project):
    source = TROUBLED.format(trouble="raise MemoryError").replace(
        "Troubled()", "Troubled() if base.seed else Constant()"
    )
    Path("troubled.py").write_text(source)
    Path("trouble").touch()
    project.write('[methods.mine]\nkind = "troubled:Mine"', top="seeds = 2")
    (log,) = re.findall(r"Failed or cancelled: .* seed=1. See (.*)", project.finish(*ON_SLURM, status=1))
    assert "out of memory" in Path(log).read_text()
    assert [row["seed"] for row in project.lines()] == ["0"]


def test_a_task_refuses_a_suite_that_was_edited_while_it_waited(project):
    command = project.write().start(*ON_SLURM, "--sbatch", "hold")
    (job,) = wait_for(queue)
    project.write(SINGLE + "lr = 0.01")
    slurm("scontrol", "release", job)
    ended(command, 1)
    assert "has changed since this task was submitted" in logs()
    assert project.stored() == {}


def test_a_partition_with_gpus_is_asked_for_one_for_each_task(project):
    command = project.write().start("suite.toml", "--slurm", "--partition", "gpu")
    assert "on GPUs in the partition gpu" in command.stdout.readline()
    assert queue("%b %C %l") == ["gres:gpu:1 4 4:00:00"]
    slurm("scancel", "--me")
    assert "Failed or cancelled: dataset=toy" in ended(command, 1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--partition large", "allowed: gpu, main, other"),
        ("--device cuda", "Slurm refused the tasks"),
        ("--task-time 120", "with its unit"),
        ("--sbatch time=5", "--task-time"),
    ],
)
def test_what_the_cluster_cannot_give_is_refused(project, options, words):
    result = project.write().cli("run", *ON_SLURM, *options.split())
    assert (result.exit_code, words in result.output) == (2, True), result.output
    assert queue() == []
