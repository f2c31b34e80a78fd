"""Compact children, what they are charged, and budgets in FLOPs."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from helpers import SINGLE, base_run, drive, make_step, train
from ptbench import BadInput, Benchmark
from ptbench.describe.run import Model, charged_epochs
from ptbench.methods.compact import unwanted
from ptbench.methods.prune_tune import PruneTune
from ptbench.methods.recipe import Compact
from ptbench.models.build import build
from ptbench.models.channels import silence_channels
from ptbench.models.layers import named_layers
from ptbench.models.size import measure
from ptbench.report.render import render

COMPACT = '[methods.compact]\nkind = "prune_tune"\nmembers = 2\ngranularity = "channel"\n'


def cifar(name):
    return Model(name=name, image_shape=(32, 32, 3), classes=10)


def runs(model, epochs=40, seed=0, **choices):
    method = PruneTune(**{"granularity": "channel", "members": 2} | choices)
    return [member.run for member in method.checkpoints(base_run(model=model, epochs=epochs, seed=seed))]


def trained_parent(model):
    """With every scale, shift and statistic different, as after training."""
    parent, generator = build(model), torch.Generator().manual_seed(0)
    for tensor in parent.state_dict().values():
        if tensor.ndim == 1:
            tensor.uniform_(0.2, 0.8, generator=generator)
    return parent.eval()


def untuned(run, parent):
    child = build(run.model)
    assert run.start.prepare(child, [parent.state_dict()]) == {}
    return child.eval()


def channels_of(child, parent):
    """By the name of each bias, which of the parent's channels the child has. Their values tell them apart."""
    kept = child.state_dict()
    return {name: torch.isin(bias, kept[name]) for name, bias in parent.state_dict().items() if name.endswith("bias")}


def images(model):
    height, width, channels = model.image_shape
    return torch.randn(3, channels, height, width, generator=torch.Generator().manual_seed(1))


@pytest.mark.parametrize("widths", ["inner", "all"])
@pytest.mark.parametrize("name", ["wrn_10_1", "wrn_16_2", "lenet_s", "resnet18"])
def test_an_untuned_child_is_its_parent_with_zeros_in_the_weights_that_read_the_removed_channels(name, widths):
    model = cifar(name)
    for run in runs(model, widths=widths):
        parent = trained_parent(model)
        child, whole = untuned(run, parent), parent(images(model))
        silence_channels(parent, run.model, unwanted(run.start.kept(), run.start.seed))
        torch.testing.assert_close(child(images(model)), parent.eval()(images(model)), rtol=1e-4, atol=1e-4)
        assert not torch.allclose(child(images(model)), whole, rtol=1e-3)


@pytest.mark.parametrize(("name", "widths"), [("lenet_s", "inner"), ("wrn_16_2", "inner"), ("wrn_16_2", "all")])
def test_the_same_holds_with_zeros_placed_without_the_dependency_graph(name, widths):
    """In these models, a layer reads the channels of the last bias before it; a WRN's shortcut those of norm1."""
    model = cifar(name)
    parent = trained_parent(model)
    child = untuned(runs(model, widths=widths)[0], parent)
    kept, last = channels_of(child, parent), None
    for path, module in parent.named_modules():
        source = f"{path.partition('downsample')[0]}norm1.bias" if "downsample" in path else last
        if isinstance(module, nn.Conv2d | nn.Linear) and source:
            module.weight.detach().view(len(module.weight), len(kept[source]), -1)[:, ~kept[source]] = 0
        last = f"{path}.bias" if f"{path}.bias" in kept else last
    torch.testing.assert_close(child(images(model)), parent(images(model)), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("widths", "share"), [("inner", 0.5), ("all", 0.25)])
@pytest.mark.parametrize("name", ["wrn_16_4", "wrn_28_10"])
def test_a_wrn_keeps_half_or_a_quarter_of_its_arithmetic(name, widths, share):
    child = runs(cifar(name), widths=widths)[0]
    assert measure(child.model).inference_flops / measure(cifar(name)).inference_flops == pytest.approx(share, abs=0.01)
    assert child.epoch_cost == pytest.approx(share, abs=0.01)


def test_inner_widths_are_those_between_a_blocks_two_convolutions():
    full, narrow = (named_layers(build(each)) for each in (cifar("wrn_16_2"), runs(cifar("wrn_16_2"))[0].model))
    halved = {name for name in full if 2 * len(narrow[name].weight) == len(full[name].weight)}
    assert halved == {name for name in full if name.endswith("conv1")}


def test_a_compact_lenet_is_the_next_smaller_one():
    assert repr(build(runs(cifar("lenet_m"))[0].model)) == repr(build(cifar("lenet_s")))


@pytest.mark.parametrize(("masks", "members"), [("anti_random", 2), ("balanced", 2), ("partition", 4)])
def test_siblings_are_complementary(masks, members):
    parent = trained_parent(cifar("wrn_10_1"))
    siblings = [untuned(run, parent) for run in runs(cifar("wrn_10_1"), masks=masks, members=members, widths="all")]
    kept = [channels_of(child, parent) for child in siblings]
    assert all((sum(each[name].int() for each in kept) == 1).all() for name in kept[0] if name != "head.fc.bias")


@settings(max_examples=12)
@given(
    st.sampled_from(["random", "balanced", "partition"]), st.integers(2, 5), st.floats(0.01, 0.99), st.integers(0, 9)
)
def test_all_children_have_one_shape_at_any_sparsity(masks, members, sparsity, seed):
    model, choices = cifar("lenet_s"), {"sparsity": sparsity} if masks != "partition" else {}
    family, parent = runs(model, 200, seed, masks=masks, members=members, **choices), trained_parent(model)
    assert len({run.model for run in family}) == 1
    kept = torch.stack([channels_of(untuned(run, parent), parent)["3.bias"] for run in family])
    assert (kept.sum(1) == family[0].model.narrowing.kept_of(32)).all()
    assert masks == "random" or kept.sum(0).max() - kept.sum(0).min() <= 1


def test_a_second_child_compiles_nothing(monkeypatch):
    graphs = []
    compiled = torch.compile(
        lambda network, x, y: nn.functional.cross_entropy(network(x), y),
        backend=lambda graph, _: graphs.append(graph) or graph,
        dynamic=False,
        fullgraph=True,
    )
    monkeypatch.setattr("ptbench.training.step._compiled_loss", lambda: compiled)
    for run in runs(base_run().model):
        train(make_step(run, compiled=frozenset([run.model])))
    assert len(graphs) == 1


def test_rescaling_makes_up_for_the_inputs_that_a_layer_has_lost():
    model = cifar("lenet_s")
    plain, scaled = (untuned(runs(model, rescale=each)[0], trained_parent(model)) for each in ("none", "mean"))
    for name, weight in scaled.state_dict().items():
        assert torch.equal(weight, plain.state_dict()[name] * (2 if "weight" in name and name != "0.weight" else 1))


def test_cheaper_children_tune_for_longer_by_default():
    model = cifar("wrn_16_4")
    lengths = [runs(model, 100, members=6, widths=widths)[0] for widths in ("inner", "all")]
    assert [(run.epochs, run.inherited_epochs) for run in lengths] == [(10, 69), (20, 69)]


@given(st.integers(20, 200), st.integers(1, 4), st.sampled_from([None, 1, 3]), st.sampled_from(["inner", "all"]))
def test_a_row_is_charged_its_flops_and_spends_all_but_a_part_of_an_epoch(budget, members, child_epochs, widths):
    model = base_run().model
    family = runs(model, budget, masks="random", members=members, child_epochs=child_epochs, widths=widths)
    share = measure(family[0].model).train_flops / measure(model).train_flops
    charged = charged_epochs(run.end() for run in family)
    assert charged == pytest.approx(family[0].inherited_epochs + members * family[0].epochs * share)
    assert budget - 1 < charged <= budget


@given(st.integers(3, 200), st.integers(1, 4), st.sampled_from(["lenet_s", "wrn_10_1"]))
def test_the_named_recipe_fills_the_budget_and_leaves_its_parent_a_fifth_or_a_little_more(budget, members, name):
    family = Compact(members=members).checkpoints(base_run(model=cifar(name), epochs=budget))
    assert budget - 1 < charged_epochs(family) <= budget
    assert 0 <= family[0].run.inherited_epochs - round(budget / 5) <= 1


def test_the_named_recipes_children_take_what_a_given_parent_leaves():
    child = Compact(parent_epochs=50).checkpoints(base_run(model=cifar("wrn_16_4"), epochs=100))[0].run
    assert (child.inherited_epochs, child.epochs) == (50, 49)


def test_compact_rows_train_resume_and_reach_the_reports_and_the_api(project, tmp_path):
    balanced = '[methods.balanced]\nkind = "prune_tune"\nmembers = 3\nmasks = "balanced"\n'
    project.write(f'{SINGLE}{balanced}{COMPACT}widths = ["inner", "all"]\n', top="seeds = 2")
    stopped = project.experiment(results="resumed")
    for job in stopped.jobs:
        drive(job, stopped, stop_at=2 if job.run.model.narrowing else None)
    assert 0 < project.train(results="resumed") < project.train()
    assert project.figures("resumed") == project.figures()

    rows = {line["method"]: line for line in project.lines()}
    single, compact = rows["single"], rows["compact[widths=all]"]
    assert float(compact["epochs"]) / 4 == pytest.approx(int(compact["train_flops"]) / int(single["train_flops"]))
    assert int(compact["inference_flops"]) < 0.6 * int(single["inference_flops"])
    assert compact["inference_flops_masked_free"] == compact["inference_flops"]
    assert float(rows["balanced"]["mask_distance"]) > 0
    curve = [float(line["epochs"]) for line in project.lines("curves") if line["config"] == compact["config"]]
    assert curve == sorted(set(curve))
    assert curve[-1] == float(compact["epochs"])

    render([project.folder / "results/suite"], tmp_path / "report")
    assert all("compact[widths=all]" in path.read_text() for path in tmp_path.glob("report/report.html"))
    benchmark = Benchmark(str(project.folder / "suite.toml"), data="data", results="results")
    row = {"method": "compact[widths=all]", "seed": 1}
    pixels, labels = benchmark.images()
    accuracy = 100 * (benchmark.ensemble(**row)(pixels).argmax(1) == labels).double().mean()
    assert accuracy == pytest.approx(float(compact["accuracy"]))


def test_children_have_one_shape_where_a_width_is_made_of_two_layers_outputs():
    """GhostNet concatenates them, and adds the result to a shortcut."""
    model = cifar("ghostnet_050")
    child = untuned(runs(model, widths="all")[0], build(model))
    assert child(images(model)).shape == (3, 10)


OWN = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, num_classes):
        super().__init__()
        self.first, self.second, self.last = nn.Conv2d(3, 7, 3), nn.Conv2d(7, 6, 3), nn.Linear(6 * 16, num_classes)
        self.norm = {norm}
        self.first.bias.requires_grad_(False)

    def forward(self, x):
        x = self.second({between}).relu()
        return self.last({flatten})
"""
PLAIN = {"norm": "nn.BatchNorm2d(7)", "between": "self.norm(self.first(x)).relu()", "flatten": "x.flatten(1)"}


def own_children(project, **changes):
    (project.folder / "narrow.py").write_text(OWN.format(**PLAIN | changes))
    return project.write(COMPACT).experiment("models=narrow:Net").rows[0].members


def test_an_own_model_with_an_odd_width_and_a_frozen_bias(project):
    child = build(own_children(project)[0].run.model)
    assert (child.first.out_channels, child.second.out_channels, child.last.in_features) == (3, 3, 48)
    assert [name for name, each in child.named_parameters() if not each.requires_grad] == ["first.bias"]
    assert project.train("models=narrow:Net") > 0


def test_channels_that_are_normalised_together_stay(project):
    child = build(own_children(project, norm="nn.GroupNorm(1, 7)")[0].run.model)
    assert (child.first.out_channels, child.second.out_channels) == (7, 3)


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"flatten": "x.reshape(len(x), 96)"}, "invalid for input of size"),
        ({"between": "self.first(x).softmax(1)"}, "changes the others"),
    ],
)
def test_a_model_that_cannot_lose_channels_is_refused_before_training(project, changes, reason):
    with pytest.raises(BadInput, match=f"methods.compact: narrow:Net cannot have compact children: .*{reason}"):
        own_children(project, **changes)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"granularity": "channel", "scope": "global"}, "different shapes"),
        ({"widths": "all"}, 'allowed with: granularity = "channel"'),
        ({"conv_sparsity": 0.2}, "conv_sparsity is allowed with"),
        ({"conv_sparsity": 0.2, "masks": "random", "granularity": "channel"}, "conv_sparsity is allowed with"),
        ({"conv_sparsity": 0.2, "masks": "random", "scope": "global"}, "conv_sparsity is allowed with"),
    ],
)
def test_choices_that_contradict_each_other_are_refused(choices, message):
    with pytest.raises(ValueError, match=message):
        PruneTune(**choices)


def test_a_budget_in_flops_gives_the_rows_that_cost_it(project):
    project.write(SINGLE + COMPACT).train()
    before = project.lines()
    assert project.train(f"flops={before[0]['train_flops']}") == 0
    (folder,) = project.folder.glob("results/suite+flops*")
    assert [line["config"] for line in project.lines(suite=folder.name)] == [line["config"] for line in before]


def test_each_model_gets_the_epochs_that_the_flops_buy(project):
    project.write(SINGLE + "[methods.snapshot]\nmembers = 2\nepochs = 3\n")
    epoch = measure(base_run().model).train_flops * 100
    sets = [f"flops=[{8 * epoch}, {8.1 * epoch}, {40 * epoch}]", 'models=["wrn_10_1", "wrn_10_2"]']
    budgets = [(each.label, each.model, each.budget) for each in project.experiment(*sets).suite.entries]
    assert budgets == [
        *(("single", "wrn_10_1", 8), ("single", "wrn_10_1", 40), ("single", "wrn_10_2", 2), ("single", "wrn_10_2", 11)),
        *(("snapshot", "wrn_10_1", 3), ("snapshot", "wrn_10_2", 3)),
    ]
    output = project.cli("plan", "suite.toml", "--data", "data", "--set", f"flops={8 * epoch}").output
    assert "Budgets in epochs: 8 for wrn_10_1 on toy" in output


@pytest.mark.parametrize(
    ("top", "sets", "message"),
    [
        ("flops = 1e12", [], "flops: the suite has epochs too"),
        ("", ["flops=1000"], r"flops: 1e\+03 is less than an epoch of wrn_10_1; allowed: "),
        ("", ["flops=-1"], "flops: -1 is not allowed"),
        ("", ["flops=1e12", "models=nothing"], "models: unknown model 'nothing'"),
    ],
)
def test_a_wrong_budget_in_flops_is_refused(project, top, sets, message):
    with pytest.raises(BadInput, match=message):
        project.write(top=top).experiment(*sets)
