"""A user's own method and model, and the worked examples of the docs."""

import re
import shutil
import textwrap
from pathlib import Path

import pytest
import torch

from helpers import HEAD, PRUNE_TUNE, ROOT, SINGLE, drive
from ptbench import own_code, prunable_weights
from ptbench.errors import BadInput
from ptbench.models.build import build

# As tutorials write it: the classifier is not the last attribute, and channels-last would break the view.
NET = """
import torch
from torch import nn
from blocks import WIDTH

class Net(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.out = nn.Linear(WIDTH, num_classes)
        self.conv, self.hidden = nn.Conv2d(3, 4, 3), nn.LazyLinear(WIDTH)
        self.scale = torch.ones(1).item()

    def forward(self, x):
        x = self.conv(x).relu()
        return self.out(self.hidden(x.view(x.size(0), -1)).relu()) * self.scale
"""


def with_model(project, methods=SINGLE, source=NET, name="mine:Net"):
    Path("mine.py").write_text(source)
    Path("blocks.py").write_text("WIDTH = 16\n")
    Path("suite.toml").write_text(HEAD.format(top="").replace("wrn_10_1", name) + methods)
    return project


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_examples_in_the_docs_are_the_files():
    shown = blocks("own-work.md", "python") + blocks("own-work.md", "toml")
    for name in ("magnitude.py", "magnitude.toml", "small_net.py"):
        assert (ROOT / "docs/examples" / name).read_text() in shown


def test_the_examples_share_runs_are_charged_and_get_statistics(project):
    shutil.copytree(ROOT / "docs/examples", project.folder, dirs_exist_ok=True)
    options = ["--set", "models=small_net:SmallNet", "--set", "seeds=2", "--set", "train_size=300", "--name", "suite"]
    output = project.finish("magnitude.toml", *options)
    assert "8 rows from 28 distinct runs" in output  # the three kinds of children have one parent
    rows = [row for row in project.lines() if row["method"] == "magnitude"]
    assert [(row["epochs"], row["members"], row["mask_distance"]) for row in rows] == [("16", "4", "0.0")] * 2
    assert all(0.5 < int(r["inference_flops_masked_free"]) / int(r["inference_flops"]) < 0.51 for r in rows)
    assert re.search(r"\| magnitude .* \[.*, .*\]", Path("reports/suite/report.md").read_text(encoding="utf-8"))
    assert "Runs to train: 0 " in project.cli("plan", "magnitude.toml", *options).output


def test_the_example_keeps_the_parents_largest_weights_and_resumes(project):
    shutil.copy(ROOT / "docs/examples/magnitude.py", project.folder)
    project.write('[methods.mine]\nkind = "magnitude:Magnitude"\nmembers = 1\nsparsity = 0.75').train(results="whole")
    experiment = project.experiment()
    for job, stop_at in zip(experiment.jobs, (None, 2), strict=True):
        drive(job, experiment, stop_at)
    assert project.train() == 1
    assert project.figures() == project.figures("whole")
    (child,) = experiment.rows[0].members
    after, before = (experiment.store.load_weights(each)["stem.conv.weight"] for each in (child, *child.run.parents))
    assert (after == 0).float().mean() == 0.75
    assert before[after == 0].abs().max() < before[after != 0].abs().min()


def test_a_model_as_tutorials_write_it_trains_and_is_pruned(project):
    with_model(project, SINGLE + PRUNE_TUNE + "[methods.dropout]").train()
    assert float(project.lines()[0]["accuracy"]) > 60
    model = project.experiment().jobs[0].run.model
    assert set(prunable_weights(build(model))) == {"conv.weight", "hidden.weight"}
    first, again, other = (build(model, seed).hidden.weight for seed in (1, 1, 2))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)


@pytest.mark.parametrize(("file", "old", "new"), [("mine.py", "relu", "sigmoid"), ("blocks.py", "16", "128")])
def test_editing_a_model_or_what_it_imports_trains_anew_and_keeps_the_old(project, file, old, new):
    with_model(project).train()
    (before,), source = project.lines(), Path(file).read_text()
    shutil.copytree("results/suite", "before")
    Path(file).write_text(source.replace(old, new))
    own_code.look_again()
    assert "other settings, code or data than the suite has now: 1" in project.cli("plan", "suite.toml").output
    assert project.train() == 4
    assert project.lines()[0]["nll"] != before["nll"]
    assert project.lines("superseded") == [before]
    assert "its code differs" in project.cli("report", "before", "results/suite").output
    Path(file).write_text(source, encoding="utf-8-sig", newline="\r\n")
    assert project.train() == 0
    assert project.lines() == [before]


def test_an_edit_during_a_command_fails_its_later_runs(project):
    experiment = with_model(project).experiment()
    Path("blocks.py").write_text("WIDTH = 128\n")
    experiment.train()
    assert (experiment.failures, project.stored()) == (1, {})


def test_the_fingerprint_follows_imports_in_packages_and_functions_and_nothing_else(project):
    files = {
        "pack/__init__.py": "",
        "pack/nets.py": "import json, scipy\nfrom . import near\ndef late():\n    from plain.deep.far import x\n",
        "pack/near.py": "from .nets import late",
        "plain/deep/far.py": "x = 1",
        "pack/unused.py": "",
    }
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    own_code.search_first(project.folder)
    fingerprints = [own_code.fingerprint("pack.nets:Net")]
    for name, text in files.items():
        Path(name).write_text(f"{text}\ny = 2")
        own_code.look_again()
        fingerprints.append(own_code.fingerprint("pack.nets:Net"))
    assert len(set(fingerprints[:-1])) == 5
    assert fingerprints[-1] == fingerprints[-2]


def test_the_fingerprint_of_one_file_is_pinned(project):
    """If this fails, the stored runs of users' own methods are no longer found."""
    Path("alone.py").write_text("import math\nx = 'é'", encoding="utf-8")
    own_code.search_first(project.folder)
    assert own_code.fingerprint("alone:x") == "77871fdaf0071727"


def test_a_librarys_model_can_be_named_too(project):
    experiment = with_model(project, name="torchvision.models:resnet18").experiment()
    assert experiment.jobs[0].run.model.code == ""


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("class Net(:", "cannot import 'mine:Net': SyntaxError"),
        ("\nNet = nn.Module", "NameError: name 'nn' is not defined (mine.py, line 2)"),
        ("Other = 1", "has no attribute 'Net'"),
        ("Net = 1", "neither a class nor a function"),
        ("def Net(num_classes): return 1", "not an nn.Module"),
        (NET.replace("self, num_classes", "self"), "unexpected keyword argument 'num_classes'"),
        (NET.replace("Conv2d(3", "Conv2d(1"), "(mine.py, line 14)"),
        (NET.replace("WIDTH, num_classes", "WIDTH, 10"), "not logits of shape (2, 3)"),
        (NET.replace("* self.scale", ", x"), "forward gave a tuple"),
        ("from torch.nn import *\nNet = lambda num_classes: Sequential(MaxPool2d(8), Flatten())", "no convolution or"),
    ],
)
def test_a_faulty_model_gets_one_message_before_any_training(project, source, words):
    result = with_model(project, source=source).cli("run", "suite.toml")
    assert (result.exit_code, len(result.output.splitlines())) == (2, 1), result.output
    assert words in result.output


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("return [base]", "list of members"),
        ("return base.end()", "list of members"),
        ("return [base.replace(epochs=-2).end()]", "left with -2 epochs"),
        ("return [base.end()] * 100_001", "allowed: 100,000"),
    ],
)
def test_so_does_a_faulty_method(project, body, words):
    source = f"""
        from ptbench import Method
        class Mine(Method):
            def checkpoints(self, base):
                {body}
    """
    Path("mine.py").write_text(textwrap.dedent(source))
    with pytest.raises(BadInput, match=f"methods.mine: .*{words}"):
        project.write('[methods.mine]\nkind = "mine:Mine"').experiment()


def test_a_module_is_found_beside_an_extended_suite(project):
    with_model(project)
    Path("more").mkdir()
    Path("more/wider.toml").write_text('extends = "../suite.toml"')
    assert project.cli("plan", "more/wider.toml").exit_code == 0
