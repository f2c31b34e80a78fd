"""The set-up in run_all.sh, against a stand-in for Python that logs its calls instead of installing."""

import os
import shutil
import subprocess

import pytest

from helpers import ROOT

STAND_IN = """#!/bin/sh
echo "$*" >>"$LOG"
case "$*" in
  "-m venv "*) mkdir -p "$3/bin" && cp "$0" "$3/bin/python" ;;
  "-m pip install "*) [ -z "$OFFLINE" ] ;;
  *sys.executable*) echo "$0" ;;
  *ptbench*) echo "$PWD $PTBENCH_RESULTS"; exit 75 ;;
esac
"""


class Checkout:
    def __init__(self, folder):
        self.folder, self.root, self.log = folder, folder / "a checkout", folder / "log"
        self.root.mkdir()
        for name in ("run_all.sh", "pyproject.toml"):
            shutil.copy(ROOT / name, self.root)
        (folder / "python3").write_text(STAND_IN)
        (folder / "python3").chmod(0o755)

    def run(self, *arguments, **variables):
        environment = {"PATH": f"{self.folder}:{os.environ['PATH']}", "LOG": str(self.log)} | variables
        command = [self.root / "run_all.sh", *arguments]
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)

    def installs(self):
        return self.log.read_text().count("pip install")


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path)


def test_running_and_testing_install_once_between_them(checkout):
    result = checkout.run("demo", "--only", "seed=0")
    assert (result.returncode, result.stdout) == (75, f"{checkout.folder} {checkout.root}/results\n")
    assert checkout.run("test", "-x").returncode == 0
    assert "-m ptbench run demo --only seed=0\n" in checkout.log.read_text()
    assert "-m pytest -x\n" in checkout.log.read_text()
    assert checkout.installs() == 1


def test_a_half_finished_install_starts_again(checkout):
    failed = checkout.run("setup", OFFLINE="1")
    assert failed.returncode == 1
    assert "run this again" in failed.stderr
    (checkout.root / ".venv" / "half-unpacked").touch()
    assert checkout.run("setup").returncode == 0
    assert not (checkout.root / ".venv" / "half-unpacked").exists()
    assert checkout.installs() == 2


def test_new_requirements_are_installed_without_emptying_the_environment(checkout):
    checkout.run("setup")
    (checkout.root / ".venv" / "users-package").touch()
    (checkout.root / "pyproject.toml").write_text("changed")
    checkout.run("setup", OFFLINE="1")
    checkout.run("setup")
    assert checkout.installs() == 3
    assert (checkout.root / ".venv" / "users-package").exists()


def test_a_given_interpreter_installs_nothing(checkout):
    assert checkout.run(PYTHON="python3").returncode == 75
    assert checkout.log.read_text() == "-P -m ptbench run\n"
    assert not (checkout.root / ".venv").exists()
