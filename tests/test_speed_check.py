"""The check in bench/speed. Nothing here depends on how fast the machine is."""

import os
import subprocess
import sys

import pytest

from helpers import CPU, ROOT
from speed.ratios import Ratios, hardware_kind

CASE = "step[sgd-dense]"

SLOW_STEP = """
import time
from ptbench.training.step import Step

backward = Step.backward

def slowly(step):
    started = time.perf_counter()
    backward(step)
    time.sleep(7 * (time.perf_counter() - started))

Step.backward = slowly
"""


def run_case(folder, *options):
    case = f"{ROOT}/bench/speed/test_parts.py::test_{CASE}"
    brief = ["--device=cpu", "--benchmark-max-time=0.1", "--benchmark-min-rounds=1", "-p", "no:cacheprovider"]
    paths = os.pathsep.join(map(str, [folder, *sys.path]))
    result = subprocess.run(
        [sys.executable, "-m", "pytest", case, *brief, "--ratios-file=ratios.csv", *options],
        cwd=folder,
        env=os.environ | {"CI": "true", "PYTHONPATH": paths},
        capture_output=True,
        text=True,
    )
    return result.returncode, result.stdout + result.stderr


def test_a_slowed_step_is_caught_once_there_is_a_ratio_to_compare_with(tmp_path):
    status, output = run_case(tmp_path)
    assert (status, "1 passed" in output, "no ratio to be compared with" in output) == (1, True, True), output
    stored = Ratios(tmp_path / "ratios.csv", hardware_kind(CPU)).stored
    assert list(stored) == [CASE]

    (tmp_path / "slow_step.py").write_text(SLOW_STEP)
    status, output = run_case(tmp_path, "-p", "slow_step")
    assert (status, f"{CASE} has slowed" in output) == (1, True), output
    assert Ratios(tmp_path / "ratios.csv", hardware_kind(CPU)).stored == stored


def store(path, kind, **measured):
    ratios = Ratios(path, kind)
    ratios.measured = measured
    ratios.store(measured)


@pytest.mark.parametrize(("measured", "too_slow"), [(3.9, True), (4.1, False), (50, False)])
def test_a_ratio_may_fall_by_a_fifth(tmp_path, measured, too_slow):
    store(tmp_path / "ratios.csv", "one", step=5)
    ratios = Ratios(tmp_path / "ratios.csv", "one")
    ratios.measured["step"] = measured
    assert ratios.too_slow("step") is too_slow


def test_each_kind_of_hardware_keeps_its_own_ratios(tmp_path):
    path = tmp_path / "ratios.csv"
    store(path, "one, 2 cores", step=5, report=0.1)
    store(path, "another", step=50)
    store(path, "one, 2 cores", step=6)
    assert Ratios(path, "one, 2 cores").stored == {"step": 6, "report": 0.1}
    assert Ratios(path, "another").stored == {"step": 50}
    assert Ratios(path, "a third").stored == {}


@pytest.mark.parametrize("ratio", ["", "0", "nan", '"2,5"'])
def test_a_stored_ratio_that_nothing_could_fall_below_is_refused(tmp_path, ratio):
    (tmp_path / "ratios.csv").write_text(f"hardware,case,ratio\none,step,{ratio}\n")
    with pytest.raises(ValueError, match="the ratio of step"):
        Ratios(tmp_path / "ratios.csv", "one")
