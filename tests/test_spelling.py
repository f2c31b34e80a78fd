"""Suite files as people type them, and those that must do no harm."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import HEAD, PRUNE_TUNE, SINGLE, pictures, save
from ptbench.errors import BadInput
from ptbench.methods.registry import ALIASES
from ptbench.spelling import respell
from ptbench.suites.files import BUILT_IN
from ptbench.suites.suite import load_suite

CLEAN = """
datasets = ["cifar10", "cifar100", "digits"]
models = ["wrn_28_10", "wrn_16_4", "lenet_s", "resnet18", "efficientnet_b0"]
epochs = 20
evaluate_on = "validation"
reference = "prune_tune[tuning_lr=1.0]"
[train]
optimizer = "adam"
lr = 1.0
weight_decay = 0.0
schedule = "one_cycle"
[methods.single]
optimizer = ["sgd", "adamw"]
[methods.prune_tune]
masks = "anti_random"
tuning_lr = [1.0, 0.5]
[methods.Mine]
kind = "swa"
lr = "tune"
"""
TYPED = """
datasets = ["CIFAR-10", "CIFAR100", "Digits", "cifar10"]
models = ["WRN-28-10", "wrn16-4", "LeNet-S", "ResNet-18", "EfficientNet-B0"]
epochs = 20
evaluate_on = "Validation"
reference = "prune-tune[tuning_lr=1]"
[train]
optimizer = "Adam"
lr = 1
weight_decay = 0
schedule = "OneCycle"
[methods.Single]
optimizer = ["SGD", "AdamW"]
[methods.prune-tune]
masks = "anti-random"
tuning_lr = [1, 0.5]
[methods.Mine]
kind = "SWA"
lr = "Tune"
"""


def meaning(suite):
    rows = [(e.dataset, e.model, e.label, e.kind, e.config, repr(e.train), repr(e.method)) for e in suite.entries]
    return suite.reference, rows


def test_a_suite_as_typed_is_the_clean_one(project):
    Path("clean.toml").write_text(CLEAN)
    Path("typed.toml").write_text(TYPED, encoding="utf-8-sig", newline="\r\n")
    clean, typed = load_suite("clean.toml"), load_suite("typed.toml")
    assert meaning(typed) == meaning(clean)
    only = ["dataset=CIFAR-10", "model=WRN-28-10", "method=prune-tune[tuning_lr=1]"]
    assert [(e.dataset, e.model, e.label) for e in typed.select(only)] == [("cifar10", "wrn_28_10", clean.reference)]


def test_a_table_changes_the_inherited_one_however_it_is_spelt(project):
    Path("a.toml").write_text('extends = "demo"\n[methods.prune-tune]\nmembers = 2\n[methods.Adam]\nlr = 1')
    expected = load_suite("demo", ["methods.prune_tune.members=2", "methods.adam.lr=1.0"])
    assert meaning(load_suite("a.toml")) == meaning(expected)
    assert meaning(load_suite("demo", ["methods.Prune-Tune.members=2", "methods.ADAM.lr=1"])) == meaning(expected)


def test_two_spellings_of_one_table_are_refused(project):
    result = project.write(PRUNE_TUNE + "[methods.prune-tune]").cli("plan", "suite.toml")
    assert (result.exit_code, "another table is also prune_tune" in result.output) == (2, True)


@given(st.sampled_from([*ALIASES, *BUILT_IN]), st.sampled_from(["-", "_", " ", ""]), st.booleans())
def test_case_and_separators_never_change_which_name_is_meant(name, separator, upper):
    typed = name.replace("-", "_").replace("_", separator)
    assert respell(typed.upper() if upper else typed, [*ALIASES, *BUILT_IN]) == name


@pytest.mark.parametrize(("typed", "known"), [("1-6", ["16"]), ("x=-1", ["x=1"]), ("AB", ["a_b", "ab"])])
def test_nothing_is_guessed(typed, known):
    assert respell(typed, known) == typed


def test_a_file_of_ones_own_is_not_taken_for_the_built_in_data_set(project):
    save(project, pictures(), "Digits")
    assert (
        project.write().cli("plan", "suite.toml", "--set", "datasets=Digits", "--set", "test_size=200").exit_code == 2
    )
    assert project.cli("plan", "suite.toml", "--set", "datasets=DIGITS", "--set", "test_size=200").exit_code == 0


def test_rows_written_under_the_typed_label_stay(project):
    project.write(SINGLE + 'weight_decay = [0, 0.001]\nlr = "tune"\nepochs = 1').train()
    files = {path: path.read_text() for path in project.folder.glob("results/suite/*.csv")}
    assert len(files) == 4
    for path, text in files.items():
        assert "[weight_decay=0.0]" in text
        path.write_text(text.replace("[weight_decay=0.0]", "[weight_decay=0]"))
    (project.folder / "results/runs").rename("gone")
    assert project.train() == 0
    assert {path: path.read_text() for path in project.folder.glob("results/suite/*.csv")} == files


@pytest.mark.parametrize(
    ("top", "own", "words"),
    [
        ("", "learning_rate = 1", "did you mean 'lr'"),
        ("", "weight-decay = 1", "did you mean 'weight_decay'"),
        ("", "optimiser = 'adam'", "did you mean 'optimizer'"),
        ("Seeds = 2", "", "did you mean 'seeds'"),
        ("lr = 1", "", "write lr under [train]"),
        ("", "train_size = 50", "write train_size at the top"),
    ],
)
def test_a_wrong_key_suggests_the_right_one(project, top, own, words):
    assert words in project.write(SINGLE + own, top).cli("plan", "suite.toml").output


def test_a_suite_named_without_its_ending_is_suggested(project):
    assert "did you mean 'suite.toml'" in project.write().cli("plan", "suite").output


@pytest.mark.parametrize(
    "methods",
    [
        SINGLE + "seeds = 1_000_000_000_000",
        SINGLE + "".join(f"{key} = {[n / 1000 for n in range(1, 999)]}\n" for key in ("lr", "weight_decay", "beta1")),
        SINGLE + 'lr = "tune"\ntrial_seeds = 1_000_000_000',
        "[methods.independent]\nmember_epochs = 1\nmembers = [2, 1_000_000_000]",
        "[methods.independent]\nseeds = 25_001",
    ],
)
def test_a_sweep_past_the_limit_is_refused_before_it_is_expanded(project, methods):
    project.write(methods)
    with pytest.raises(BadInput, match=r"at least [\d,]+ runs.*allowed: 100,000"):
        load_suite("suite.toml")


def test_one_at_the_limit_is_not(project):
    project.write("[methods.independent]\nseeds = 25_000")
    assert len(load_suite("suite.toml").entries) == 25_000


def test_labels_write_nothing_outside_the_output_folders(project):
    labels = ["../../../escaped", str(project.folder / "escaped"), "a/b"]
    project.write("".join(f'[methods."{label}"]\nkind = "single"\nlr = [0.1, 0.2]\n' for label in labels))
    before = set(project.folder.parent.iterdir())
    project.train()
    assert project.cli("report", "results/suite").exit_code == 0
    assert set(project.folder.parent.iterdir()) == before
    assert {path.name for path in project.folder.iterdir()} == {"data", "results", "reports", "suite.toml"}
    assert {path.name for path in project.folder.glob("re*/*")} == {"runs", "suite"}


class Trap:
    def __reduce__(self):
        return Path("unpickled").touch, ()


@pytest.mark.parametrize("place", ["npz", "array", "cifar", "logits", "weights"])
def test_nothing_is_unpickled(project, place, monkeypatch):
    project.write().train()
    (project.folder / "results/suite/summary.csv").unlink()
    np.save(array := io.BytesIO(), np.array([Trap()]))
    if place == "array":
        save(project, pictures() | {"y_train": np.array([Trap()] * 100)})
    elif place == "cifar":
        monkeypatch.setattr("torchvision.datasets.CIFAR10.download", lambda _: None)
        Path("suite.toml").write_text(HEAD.format(top="").replace("toy", "cifar10") + SINGLE)
        (folder := Path("data/cifar-10-batches-py")).mkdir()
        for name in ["test_batch", "batches.meta", *(f"data_batch_{number}" for number in range(1, 6))]:
            (folder / name).write_bytes(pickle.dumps(Trap()))
    elif place == "npz":
        save(project, pictures())
        Path("data/toy.npz").write_bytes(pickle.dumps(Trap()))
    else:
        for path in project.stored("*.npy"):
            path.write_bytes(array.getvalue())
        for path in project.stored("*.safetensors") if place == "weights" else ():
            path.write_bytes(pickle.dumps(Trap()))
    result = project.cli("run", "suite.toml", "--device", "cpu")
    assert "damaged" in result.output
    assert not Path("unpickled").exists()
