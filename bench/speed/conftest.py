"""The options of the speed cases, and comparing each with the plain loop and with its stored ratio."""

import functools
import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from ptbench.errors import BadInput
from ptbench.training.placement import each_device, find_device
from ratios import Ratios, hardware_kind
from summary import Summary
from timing import Loop
from workloads import WORKLOADS

SUMMARY = pytest.StashKey()


def pytest_addoption(parser):
    group = parser.getgroup("speed")
    group.addoption("--device", default="auto", help="auto, cpu, cuda or cuda:N.")
    group.addoption(
        "--ratios",
        choices=["check", "store", "show"],
        default="check",
        help="check fails 20%% below the stored ratios, store replaces them, and show does neither.",
    )
    group.addoption("--ratios-file", type=Path, default=Path(__file__).with_name("ratios.csv"))


def pytest_configure(config):
    try:
        config.option.speed_device = device = each_device(find_device(config.option.device))[0]
        config.stash[SUMMARY] = Summary(Ratios(config.option.ratios_file, hardware_kind(device)))
    except (BadInput, ValueError) as error:
        raise pytest.UsageError(str(error)) from error
    if device.type not in WORKLOADS:
        raise pytest.UsageError(f"--device {device}: the speed cases are for a CPU or a CUDA device")


def pytest_generate_tests(metafunc):
    """`model` is each model of the table, and `wrn` each WideResNet among them."""
    models = list(WORKLOADS[metafunc.config.option.speed_device.type].sizes)
    if "model" in metafunc.fixturenames:
        metafunc.parametrize("model", models, scope="module")
    if "wrn" in metafunc.fixturenames:
        metafunc.parametrize("wrn", [model for model in models if model.startswith("wrn")])


def pytest_sessionfinish(session):
    mode, summary = session.config.option.ratios, session.config.stash[SUMMARY]
    ratios = summary.ratios
    cases = {"check": ratios.new_cases(), "store": list(ratios.measured), "show": []}[mode]
    if cases:
        ratios.store(cases)
        summary.notes.append(f"Stored this hardware's ratios for {len(cases)} of the cases in {ratios.path}.")
    # A CI job starts from the checkout each time, so without committed ratios it would never compare anything.
    if cases and mode == "check" and os.environ.get("CI"):
        summary.notes.append("Failed: those cases had no ratio to be compared with. Commit that file.")
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_sep("=", "speed")
    terminalreporter.write_line(config.stash[SUMMARY].markdown() + "\n")


@pytest.fixture(scope="session")
def device(pytestconfig):
    return pytestconfig.option.speed_device


@pytest.fixture(scope="session")
def workload(device):
    return WORKLOADS[device.type]


@pytest.fixture(scope="session")
def summary(pytestconfig):
    return pytestconfig.stash[SUMMARY]


@pytest.fixture(scope="session")
def seconds(pytestconfig):
    """How long one timing lasts."""
    return float(pytestconfig.getoption("benchmark_max_time"))


@pytest.fixture(scope="session")
def plain(device):
    """The plain loop of a model, for the stored ratios."""
    with ExitStack() as loops:
        yield functools.cache(lambda model: loops.enter_context(closing(Loop("plain", model, device, steady=True))))


@pytest.fixture
def judge(request, benchmark, plain, summary):
    """Takes this case's ratio to the plain loop."""

    def take(ratio):
        case, ratios = request.node.name.removeprefix("test_"), summary.ratios
        benchmark.extra_info["ratio_to_plain"] = ratios.measured[case] = ratio
        if request.config.option.ratios == "check" and ratios.too_slow(case):
            plain.cache_clear()  # its speed varies between processes, so a second attempt gets a new one
            pytest.fail(f"{case} has slowed: {ratio:.3g} times the plain loop, against {ratios.stored[case]}")

    return take
