"""The interface for notebooks."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ptbench
from helpers import PRUNE_TUNE, ROOT, SINGLE
from ptbench.results.ensemble import growing_ensemble
from test_own_code import NET, blocks, with_model


def scores(network, images, labels):
    with torch.no_grad():
        output = network(images)
    return 100 * (output.argmax(1) == labels).double().mean().item(), torch.nn.functional.nll_loss(
        output, labels
    ).item()


def test_every_rows_ensemble_and_logits_give_its_logged_scores(project):
    methods = f'{SINGLE}lr = "tune"\n{PRUNE_TUNE}combine = ["softmax", "logits", "vote"]\n[methods.swa]\n'
    project.write(methods + '[methods.dropout]\nprecision = "bfloat16"').train()
    bench = ptbench.Benchmark("suite.toml")
    images, labels = bench.images()
    frame = bench.summary()
    assert len(frame) == 6
    for _, row in frame.iterrows():
        network = bench.ensemble(row)
        assert scores(network, images, labels) == pytest.approx((row["accuracy"], row["nll"]), abs=1e-5)
        assert scores(network, images / 255, labels) == pytest.approx((row["accuracy"], row["nll"]), abs=1e-5)
        np.testing.assert_allclose(network.member_logits(images).detach(), bench.logits(row), atol=1e-4)


@given(st.integers(1, 5), st.sampled_from(["softmax", "logits", "vote"]), st.integers(0, 99))
def test_the_network_combines_members_as_the_results_do(count, combine, seed):
    torch.manual_seed(seed)
    members = [torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(4, 3)) for _ in range(count)]
    network, images = ptbench.Ensemble(members, torch.zeros(1), torch.ones(1), combine), torch.rand(9, 1, 2, 2)
    *_, expected = growing_ensemble(network.member_logits(images).detach().numpy(), combine)
    np.testing.assert_allclose(network(images).detach(), expected, rtol=1e-4, atol=1e-4)


def test_a_row_from_a_machine_with_another_precision_loads(project, monkeypatch):
    monkeypatch.setattr("ptbench.experiment.native_precision", lambda _: "bfloat16")
    project.write(SINGLE + 'precision = "auto"').train()
    assert ptbench.Benchmark("suite.toml").logits().shape == (1, 131, 3)


def test_run_returns_typed_rows_and_sees_an_edit_of_the_model(project, capsys):
    with_model(project)
    bench = ptbench.Benchmark("suite.toml", changes={"seeds": 3, "augment": False}, name="a")
    assert bench.summary().empty
    frame = bench.run(seed=range(1, 3), device="cpu")
    assert "2 rows from 2 distinct runs" in capsys.readouterr().out
    assert list(frame["seed"]) == [1, 2]
    assert [frame[each].dtype.kind for each in ("budget", "accuracy", "augment")] == ["i", "f", "b"]
    assert bench.ensemble(seed=1).members[0].out.in_features == 16

    Path("blocks.py").write_text("WIDTH = 128\n")
    with pytest.raises(ptbench.BadInput, match="present settings, code and data"):
        bench.ensemble(seed=1)
    (row,) = bench.run(seed=1, device="cpu", quiet=True).to_dict("records")
    assert capsys.readouterr().out == ""
    assert scores(bench.ensemble(row), *bench.images()) == pytest.approx((row["accuracy"], row["nll"]), abs=1e-5)


def test_bad_input_and_failed_runs_raise(project):
    with pytest.raises(ptbench.BadInput, match="did you mean 'epochs'"):
        ptbench.Benchmark("demo", changes={"epoch": 3})
    with pytest.raises(ptbench.BadInput, match=r"^--only seed=7: demo: unknown seed"):
        ptbench.Benchmark("demo").run(seed=7)
    with_model(project, source=NET.replace("* self.scale", "* (1 // (len(x) < 9))"))
    with pytest.raises(ptbench.RunFailed, match="ZeroDivisionError"):
        ptbench.Benchmark("suite.toml").run(device="cpu")


def test_what_cannot_be_loaded_says_why(project):
    project.write(SINGLE + "lr = [0.1, 1e30]", top="seeds = 2").train(only=["seed=0"])
    bench, sound = ptbench.Benchmark("suite.toml"), {"method": "single[lr=0.1]", "seed": 0}
    problems = {"say which method and seed": {}, "has no row": sound | {"seed": 1}}
    for words, only in (problems | {"diverged": sound | {"method": "single[lr=1e+30]"}}).items():
        with pytest.raises(ptbench.BadInput, match=words):
            bench.logits(**only)
    project.cli("store", "--remove-weights", "--all")
    assert bench.logits(**sound).shape == (1, 131, 3)
    with pytest.raises(ptbench.BadInput, match="no longer in"):
        bench.ensemble(**sound)
    shutil.rmtree("results/runs")
    with pytest.raises(ptbench.BadInput, match="came from are not in"):
        bench.logits(**sound)


def test_the_example_runs_as_a_script_and_prints_one_accuracy_three_times(project):
    Path("example.py").write_text(
        f"import sys\nsys.path += {[str(ROOT / 'bench'), str(ROOT / 'baselines')]}\n{blocks('python.md', 'python')[0]}"
    )
    output = subprocess.run([sys.executable, "example.py"], check=True, capture_output=True, text=True).stdout
    logged, *again = map(float, output.split()[-3:])
    assert logged > 50
    assert again == pytest.approx([logged] * 2)
