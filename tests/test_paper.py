"""The paper's suites, and the published figures beside their rows."""

import numpy as np
import pytest
import torch

from helpers import CPU, base_run, pictures, row, toy_dataset
from ptbench.describe.run import Model, charged_epochs, lineage
from ptbench.methods.choices import Stretch
from ptbench.methods.masks import random_masks
from ptbench.methods.registry import ALIASES
from ptbench.models.build import build
from ptbench.paper import SUITES
from ptbench.paper.published import published
from ptbench.report.pooling import read_results
from ptbench.report.render import render
from ptbench.report.tables.published import CONTROLS, QUOTED, published_tables
from ptbench.suites.suite import load_suite
from ptbench.training.batches import DeviceData
from ptbench.training.loop import take_steps
from ptbench.training.placement import Placement
from ptbench.training.step import Step
from reporting import read, write

TABLE_1, TABLE_2 = (f"Whitaker and Whitley 2022, Table {number}" for number in (1, 2))


def members(entry):
    return entry.method.checkpoints(base_run(epochs=entry.budget))


def extend(project, suite, text="", train=256):
    for seed, name in enumerate(("cifar10", "cifar100")):
        np.savez(project.folder / "data" / f"{name}.npz", **pictures(train, 32, side=16, seed=seed))
    (project.folder / "suite.toml").write_text(f'extends = "{suite}"\n{text}')


def test_every_published_line_that_is_not_quoted_has_a_row_with_its_settings():
    entries = {(f"{s}/{e.label}", e.dataset, e.model): e for s in SUITES for e in load_suite(s).entries}
    lines = published()
    assert len(lines) == 58 + 100
    for line in lines.dropna(subset="follows").to_dict("records"):
        entry = entries[line["follows"], line["dataset"], line["model"]]
        assert len(members(entry)) == line["members"]
        assert sum(lineage(members(entry)).values()) == line["epochs"]
        if line["suite"] == "paper-ablations":
            keys = ("masks", "granularity", "sparsity", "child_epochs", "tuning")
            assert [getattr(entry.method, key) for key in keys] == [line[key] for key in keys]
    assert {"TreeNet", "BatchEnsemble", "MIMO", "DST", "EDST"} < set(lines[lines["follows"].isna()]["method"])


@pytest.mark.parametrize(("suite", "lengths"), [("paper-small", [8, *[1] * 8]), ("paper-large", [140, *[10] * 6])])
def test_the_control_differs_from_prune_and_tune_in_its_masks_alone(suite, lengths):
    entries = {entry.label: entry for entry in load_suite(suite).entries}
    pruned, control = members(entries["prune_tune"]), members(entries["unpruned"])
    assert list(lineage(pruned).values()) == lengths
    assert [child.run.replace(start=None) for child in pruned] == [child.run.replace(start=None) for child in control]
    assert charged_epochs(pruned + control) == 2 * sum(lengths) - lengths[0]
    assert {child.run.start.sparsity for child in control} == {0}


@pytest.mark.parametrize(("suite", "epochs"), [("paper-small", 10), ("paper-large", 10), ("paper-ablations", 16)])
def test_every_row_runs_at_a_toy_size_and_none_stands_beside_a_published_figure(project, suite, epochs):
    tables = dict.fromkeys(entry.table for entry in load_suite(suite).entries)
    smaller = "".join(f'[methods.{table}]\nmodels = "lenet_s"\nseeds = 1\n' for table in tables)
    extend(project, suite, f"epochs = {epochs}\n{smaller}")
    project.train(only=["dataset=cifar10"])
    rows = project.lines()
    assert [each["method"] for each in rows] == list(dict.fromkeys(e.label for e in load_suite(suite).entries))
    assert {(each["status"], each["follows"]) for each in rows} == {("ok", "")}
    assert published_tables(read_results([project.folder / "results" / "suite"]).summary) == []
    if suite == "paper-ablations":
        assert len({each["runs"].split()[0] for each in rows}) == 2  # one parent for each optimizer


@pytest.mark.parametrize("name", ["lenet_m", "lenet_l", "resnet18", "densenet121", "wrn_28_10"])
def test_each_real_model_takes_a_step_with_dropout_under_a_mask(name):
    model = Model(name=name, image_shape=(32, 32, 3), classes=3, dropout=0.3)
    run = base_run(model=model, bag=0.02, batch_size=2, lr=0.01)
    network, data = build(model), DeviceData(toy_dataset(side=32), CPU)
    step = Step(run, network, random_masks(network, Stretch(0.5, 1), 0, "neuron"), data, Placement(device=CPU))
    before = step.masked[0][0].clone()
    take_steps([step.epoch(0)], step.placement)
    step.check_masks()
    assert step.loss_sum.isfinite()
    assert not torch.equal(before, step.masked[0][0])


@pytest.mark.parametrize("name", ["test_resnet", "test_vit", "test_efficientnet"])
def test_stock_timm_models_work_with_every_method(project, name):
    np.savez(project.folder / "data" / "toy.npz", **pictures(32, 8, side=32))
    keys = {"fge": "members = 2\ncycle_epochs = 2\n", "single": "", "dropout": "", "swa": ""}
    project.write("".join(f"[methods.{kind}]\n" + keys.get(kind, "members = 2\n") for kind in ALIASES))
    (project.folder / "suite.toml").write_text((project.folder / "suite.toml").read_text().replace("wrn_10_1", name))
    project.train()
    assert [(each["model"], each["status"]) for each in project.lines()] == [(name, "ok")] * len(ALIASES)


def test_a_row_follows_a_protocol_only_if_its_runs_are_the_same(project, monkeypatch):
    monkeypatch.setattr("ptbench.paper.protocols.WHOLE_CIFAR", ((128, 16, 16, 3), (32, 16, 16, 3)))
    mine = '[methods.mine]\nkind = "prune_tune"\nparent_epochs = 8\nchild_epochs = 1\nmembers = 8\nmasks = "random"\n'
    changes = (
        'scope = "global"\ntuning = "constant"\nepochs = 20\nsparsity = [0.3, 0.35]\ncombine = ["softmax", "vote"]'
    )
    extend(project, "paper-ablations", f'models = "lenet_s"\n{mine}{changes}', train=128)
    only = ["method=mine", "method=sparsity_1[sparsity=0.0]", "seed=1"]
    project.train(only=only)
    expected = [f"paper-ablations/sparsity_1[sparsity={sparsity}]" for sparsity in (0.0, 0.3)]
    assert [each["follows"] for each in project.lines()] == [*expected, "", "", ""]
    for override in ("test_size=16", "lr=0.002", "augment=true"):
        project.train(override, only=only[1:])
        assert project.lines(suite=project.experiment(override).suite.name)[0]["follows"] == ""


def test_table_1_has_the_difference_the_controls_and_what_is_not_measured(tmp_path):
    def small(method, seed, accuracy, **changes):
        return row(method, seed, accuracy, model="lenet_l", epochs=16, follows=f"paper-small/{method}", **changes)

    rows = [small("single", 0, 70), small("single", 1, 72), small("unpruned", 0, 75.5)]
    rows += [small("bagged", 0, "", status="diverged"), row("dropout", 0, 60, model="lenet_l")]
    (table,) = published_tables(read(tmp_path, rows).summary)
    assert table.headers == ["Method", "Epochs", "Seeds", "Accuracy (%) ↑", "Published", "Difference", "NLL ↓"]
    assert list(table.groups) == [TABLE_1, CONTROLS]
    assert table.groups[TABLE_1][:3] == [
        ["single", "16", "2", "71.00 ± 1.00", "70.29 ± 0.21", "+0.71", "0.500 ± 0.000"],
        ["dropout", "16", "", "not measured", "70.06 ± 0.32", "", ""],
        ["bagged", "16", "0 (1 diverged)", "diverged", "70.97 ± 0.13", "", ""],
    ]
    assert table.groups[CONTROLS] == [["unpruned", "16", "1", "75.50", "", "", "0.500"]]


def test_table_2_marks_quoted_methods_and_compares_corrupted_scores(tmp_path):
    large = {"model": "wrn_28_10", "epochs": 200, "corrupted_accuracy": 76, "corrupted_nll": 1, "corrupted_ece": 0.1}
    rows = [row(name, 0, 96.5, follows=f"paper-large/{name}", **large) for name in ("prune_tune", "dropout")]
    clean, corrupted = published_tables(read(tmp_path, rows).summary)
    assert ["prune_tune", "200", "1", "96.50", "96.48", "+0.02", "0.500", "0.113", "+0.387"] in [
        cells[:9] for cells in clean.groups[TABLE_2]
    ]
    assert ["76.00", "76.23", "-0.23"] in [cells[3:6] for cells in corrupted.groups[TABLE_2]]
    assert [cells[0] for cells in clean.groups[CONTROLS]] == ["dropout"]
    quoted = ["dropout", "TreeNet", "BatchEnsemble", "MIMO", "EDST", "DST"]
    assert [(cells[0], cells[3], cells[5]) for cells in clean.groups[QUOTED]] == [(q, "quoted", "") for q in quoted]
    assert "Monte Carlo" in clean.caption


def test_figure_3_is_drawn_only_while_one_of_its_points_is_measured(tmp_path):
    points = published().dropna(subset="panel").drop_duplicates("panel").to_dict("records")
    rows = [row(p["method"], 0, 70, **{key: p[key] for key in ("dataset", "model", "follows")}) for p in points]
    render([write(tmp_path, rows)], tmp_path / "out")
    assert (tmp_path / "out/figures/ablations.pdf").exists()
    render([write(tmp_path, [each | {"follows": ""} for each in rows])], tmp_path / "out")
    assert not [*tmp_path.glob("out/*/ablations.*"), *tmp_path.glob("out/*/published.*")]
