import sys

import joblib
import matplotlib
import numpy as np
import pytest
import torch
from hypothesis import settings

from helpers import Project, pictures
from ptbench import own_code
from ptbench.data.corrupted import survey
from ptbench.data.source import load
from ptbench.report.figures.sheets import RC
from ptbench.report.render import render

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    """No test sees the caller's folders or another test's data or modules, and all round alike."""
    for name in ("PTBENCH_DATA", "PTBENCH_RESULTS", "PTBENCH_REPORTS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    own_code.look_again()
    load.cache_clear()
    survey.cache_clear()
    torch.set_num_threads(1)


@pytest.fixture(params=["cpu", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device(request):
    return torch.device(request.param)


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An otherwise empty working directory with the data set `toy`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    np.savez(tmp_path / "data" / "toy.npz", **pictures())
    return Project(tmp_path)


@pytest.fixture
def drawn(monkeypatch):
    """Renders a results folder, and gives its figures by name without rasterising them."""
    figures = {}

    def keep(figure, path, **_):
        path.touch()
        if path.suffix == ".pdf":
            figures[path.stem] = figure

    def draw(folder):
        monkeypatch.setattr("matplotlib.figure.Figure.savefig", keep)
        with joblib.parallel_config("sequential"):
            render([folder], folder / "report")
        return figures

    with matplotlib.rc_context(RC):  # ticks are made late, from the settings of that moment
        yield draw
