"""Each optimizer against its formula, and the three ways to batch."""

from itertools import islice
from typing import get_args

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from helpers import SINGLE, base_run, make_step, pictures, toy_dataset, train, weights
from ptbench import Constant, OneCycle
from ptbench.describe.optimizers import OptimizerName
from ptbench.describe.run import CHUNK, Model, TrainingSet
from ptbench.errors import BadInput
from ptbench.models.build import build
from ptbench.training.batches import draw_epoch
from ptbench.training.loop import take_steps
from ptbench.training.optimizers import make_optimizer

OPTIMIZERS = get_args(OptimizerName)
LENET = Model(name="lenet_s", image_shape=(16, 16, 3), classes=3)


def formula(name, decay, beta1=0.9, beta2=None, eps=None):
    """A function from weights, their gradient and the rate to the next weights, as docs/tuning.md has it."""
    beta2 = (0.99 if name == "rmsprop" else 0.999) if beta2 is None else beta2
    eps = eps or (1e-10 if name == "adagrad" else 1e-8)
    v = s = t = 0

    def update(w, g, a):
        nonlocal v, s, t
        g, t = g if name == "adamw" else g + decay * w, t + 1
        v = beta1 * v + (g if name in ("momentum", "nesterov") else (1 - beta1) * g)
        s = s + g**2 if name == "adagrad" else beta2 * s + (1 - beta2) * g**2
        if name in ("adam", "adamw"):
            direction = v / (1 - beta1**t) / ((s / (1 - beta2**t)).sqrt() + eps)
            return w - a * (direction + decay * w * (name == "adamw"))
        if name in ("adagrad", "rmsprop"):
            return w - a * g / (s.sqrt() + eps)
        return w - a * {"sgd": g, "momentum": v, "momentum_ema": v, "nesterov": g + beta1 * v}[name]

    return update


BETAS = st.sampled_from([0.0, 0.5, 0.8, 0.95])
CONSTANTS = st.fixed_dictionaries({}, optional={"beta1": BETAS, "beta2": BETAS, "eps": st.sampled_from([1e-12, 1e-3])})


@pytest.mark.parametrize("name", OPTIMIZERS)
@given(constants=CONSTANTS, decay=st.sampled_from([0.0, 0.1]), seed=st.integers(0, 99))
def test_each_optimizer_follows_its_formula_in_float64(name, constants, decay, seed):
    """Gradients range from 1e-11 to 1, so that a wrong epsilon shows.

    Each step starts from the optimizer's weights. With beta2 = 0, Adam divides by one gradient, which can throw a
    weight far and would magnify the rounding of earlier steps.
    """
    random = torch.Generator().manual_seed(seed)
    parameter = torch.nn.Parameter(torch.randn(37, dtype=torch.float64, generator=random))
    rate = torch.zeros((), dtype=torch.float64)
    optimizer = make_optimizer(base_run(optimizer=name, weight_decay=decay, **constants), [parameter], rate)
    update = formula(name, decay, **constants)
    for each in (0.03, 0.1, 0.0, 0.2, 0.05, 0.01):
        gradient = torch.randn(37, dtype=torch.float64, generator=random) * torch.logspace(-11, 0, 37).double()
        parameter.grad = gradient.clone()
        rate.fill_(each)
        expected = update(parameter.detach(), gradient, each)
        optimizer.step()
        torch.testing.assert_close(parameter.detach(), expected, rtol=1e-12, atol=1e-12)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_the_step_follows_the_formula_at_the_scheduled_rate(name, device):
    """Under one-cycle, which must change the rate alone, and with weight decay on every parameter."""
    constants = {"beta1": 0.8, "beta2": 0.9, "eps": 1e-3}
    run = base_run(optimizer=name, schedule=OneCycle(), epochs=1, lr=0.05, weight_decay=0.1, **constants)
    step, update = make_step(run, device), formula(name, 0.1, **constants)
    steps = step.epoch(0)
    for count in range(run.steps_per_epoch):
        before = weights(step).double()
        take_steps([islice(steps, 1)], step.placement)
        gradient = torch.cat([p.grad.flatten() for p in step.network.parameters()]).double()
        torch.testing.assert_close(weights(step).double(), update(before, gradient, run.rate(count)), rtol=0, atol=1e-5)


def test_averaged_momentum_is_momentum_at_a_lower_rate(device):
    ema, plain = base_run(optimizer="momentum_ema", lr=0.1), base_run(optimizer="momentum", lr=0.01)
    ema, plain = (weights(train(make_step(run, device))) for run in (ema, plain))
    torch.testing.assert_close(ema, plain, rtol=0, atol=1e-4 if device.type == "cpu" else 1e-3)


def test_constants_reach_the_optimizers_that_have_them(project):
    sweep = 'optimizer = ["sgd", "momentum", "rmsprop", "adam"]\n'
    usual = [job.run.key for job in project.write(SINGLE + sweep).experiment().jobs]
    changed = [job.run.key for job in project.experiment("beta1=0.9", "beta2=0.5").jobs]
    assert [before == after for before, after in zip(usual, changed, strict=True)] == [True, True, False, False]
    project.write(SINGLE + sweep + "beta2 = 0.5\n").train()
    assert [(row["beta1"], row["beta2"], row["eps"]) for row in project.lines()] == [
        ("", "", ""),
        ("0.9", "", ""),
        ("", "0.5", "1e-08"),
        ("0.9", "0.5", "1e-08"),
    ]


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("eps=1e-6", "train.eps: there is no eps in nesterov; allowed with: adagrad, rmsprop, adam, adamw"),
        ("methods.single.beta2=0.9", "methods.single.beta2: there is no beta2 in nesterov"),
        ("beta1=1.0", "less than 1"),
        ("eps=0", "train.eps: 0 is not allowed"),
        ("batch_size=all", "should be a valid integer or should be 'full'"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(project, setting, words):
    with pytest.raises(BadInput, match=words):
        project.write().experiment(setting)


def test_a_methods_own_field_is_never_taken_for_the_optimizers(project):
    source = "from ptbench_baselines.single import Single\nclass Noisy(Single):\n    eps: float = 0.03\n"
    (project.folder / "noisy.py").write_text(source)
    project.write('[methods.mine]\nkind = "noisy:Noisy"\noptimizer = ["sgd", "adam"]\neps = 0.1\n')
    assert [(row.entry.method.eps, row.members[0].run.eps) for row in project.experiment().rows] == [(0.1, None)] * 2
    with pytest.raises(BadInput, match=r"train\.eps: noisy:Noisy has a field of that name"):
        project.experiment("eps=1e-6")


def test_the_three_regimes_make_their_numbers_of_updates(project, monkeypatch):
    np.savez(project.folder / "data" / "toy.npz", **pictures(train=256, side=16))
    taken, step = [], torch.optim.SGD.step
    monkeypatch.setattr(torch.optim.SGD, "step", lambda optimizer: taken.append(step(optimizer)))
    project.write(SINGLE + 'models = "lenet_s"\nepochs = 10\nlr = 0.001\nbatch_size = ["full", 1, 8]\n').train()
    rows = project.lines()
    assert [(row["batch_size"], row["updates"]) for row in rows] == [("full", "10"), ("1", "2560"), ("8", "320")]
    assert len(taken) == 10 + 2560 + 320 + 3  # and one to warm up each
    assert len({row["train_flops"] for row in rows}) == 1


@given(images=st.integers(1, 3000) | st.just(70_001), bag=st.sampled_from([1, 0.9]))
def test_a_full_batch_counts_each_image_once_in_passes_of_bounded_size(images, bag):
    run = base_run(data=TrainingSet(fingerprint="", images=images), batch_size="full", bag=bag)
    index = draw_epoch(run, 0)[:, 0]
    counted = index[index >= 0]
    assert len(counted) == len(counted.unique()) == run.images
    assert index.shape[1] <= CHUNK
    assert (index < 0).sum(1).max() <= 1


@pytest.mark.parametrize("name", ["momentum", "adagrad"])
def test_accumulated_passes_give_the_steps_of_one_large_batch(name, device):
    """601 images are three passes of 201, two of which are filled up."""
    images = TrainingSet(fingerprint="", images=601)
    run = base_run(data=images, model=LENET, batch_size="full", augment=False, schedule=Constant(), lr=0.02)
    step = train(make_step(run.replace(optimizer=name, eps=1e-3), device), 3)
    data, network, update = toy_dataset(train=601, side=16).train, build(LENET), formula(name, 5e-4, eps=1e-3)
    inputs = step.data.normalise(torch.from_numpy(data.pixels).to(device)).cpu()
    for _ in range(3):
        network.zero_grad()
        torch.nn.functional.cross_entropy(network(inputs), torch.from_numpy(data.labels)).backward()
        before = torch.cat([p.detach().flatten() for p in network.parameters()])
        expected = update(before, torch.cat([p.grad.flatten() for p in network.parameters()]), 0.02)
        torch.nn.utils.vector_to_parameters(expected, network.parameters())
    torch.testing.assert_close(weights(step).cpu(), expected, rtol=0, atol=2e-5 if device.type == "cpu" else 2e-3)


def test_one_image_at_a_time_is_refused_where_batchnorm_cannot_take_it(project):
    assert project.write().experiment("batch_size=1").jobs[0].run.steps_per_epoch == 100
    with pytest.raises(BadInput, match="leaves a BatchNorm layer of resnet18 one value"):
        project.experiment("batch_size=1", "models=resnet18")
