"""Whether the fast path learns as the plain loop does, on real images. It prints a CSV line for each loop and seed.

python bench/speed/learning.py data/cifar10.npz [MODEL [EPOCHS [SEEDS]]]

The plain loop shares no code with ptbench. On a GPU, ptbench is compiled, captured and run side by side, as it is in a
long suite.
"""

import csv
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torchvision import transforms

from ptbench.data.source import Source, load
from ptbench.experiment import Experiment
from ptbench.suites.suite import load_suite
from ptbench.training.placement import find_device, hardware, versions
from yardstick import BATCH, build, sgd

RATE = 0.1


class Pictures(torch.utils.data.Dataset):
    def __init__(self, pixels, labels, transform):
        self.pixels, self.labels, self.transform = pixels, labels, transform

    def __len__(self):
        return len(self.labels)

    def __getitem__(self, index):
        return self.transform(transforms.functional.to_pil_image(self.pixels[index])), int(self.labels[index])


def plain(path, model, epochs, seed, device):
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    arrays = dict(np.load(path))
    sample = arrays["x_train"] / np.float32(255)
    mean, deviation = sample.mean((0, 1, 2), np.float64), sample.std((0, 1, 2), np.float64)
    normalise = [transforms.ToTensor(), transforms.Normalize(mean, deviation)]
    augment = [transforms.RandomCrop(32, padding=4), transforms.RandomHorizontalFlip()]
    train = Pictures(arrays["x_train"], arrays["y_train"], transforms.Compose(augment + normalise))
    test = Pictures(arrays["x_test"], arrays["y_test"], transforms.Compose(normalise))
    loader = torch.utils.data.DataLoader(
        train, BATCH, shuffle=True, drop_last=True, num_workers=2, multiprocessing_context="fork"
    )
    network = build(model).to(device)
    optimizer, steps = sgd(network), epochs * len(loader)
    for step, (images, labels) in enumerate(batch for _ in range(epochs) for batch in loader):
        optimizer.param_groups[0]["lr"] = RATE * float(np.interp(step / steps, [0.5, 0.9], [1, 0.01]))
        optimizer.zero_grad()
        nn.functional.cross_entropy(network(images.to(device)), labels.to(device)).backward()
        optimizer.step()
    network.eval()
    with torch.no_grad():
        logits = torch.cat([network(images.to(device)).cpu() for images, _ in torch.utils.data.DataLoader(test, 500)])
    labels = torch.from_numpy(test.labels).long()
    accuracy = 100 * int((logits.argmax(1) == labels).sum()) / len(labels)
    return accuracy, float(nn.functional.cross_entropy(logits, labels))


def fast(path, model, epochs, seeds, device):
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        suite = Path(folder, "learning.toml")
        suite.write_text(
            f'datasets = ["{path.stem}"]\nmodels = ["{model}"]\nepochs = {epochs}\nseeds = {seeds}\n'
            f"corrupted = false\ntrain.lr = {RATE}\n[methods.single]",
            encoding="utf-8",
        )
        experiment = Experiment(load_suite(str(suite)), device, path.parent, Path(folder))
        if device.type == "cuda":
            experiment.placement = replace(experiment.placement, compiled=frozenset([experiment.jobs[0].run.model]))
        experiment.train()
        assert experiment.write_results() == 0
        with (experiment.folder.path / "summary.csv").open(encoding="utf-8") as file:
            return [(float(row["accuracy"]), float(row["nll"])) for row in csv.DictReader(file)]


def main(path, model="wrn_16_4", epochs="5", seeds="4"):
    path, epochs, seeds, device = Path(path), int(epochs), int(seeds), find_device("auto")
    load(Source(folder=path.parent, name=path.stem))  # writes a missing CIFAR file before the plain loops open it
    with ProcessPoolExecutor(seeds, multiprocessing.get_context("spawn")) as pool:
        started = [pool.submit(plain, path, model, epochs, seed, device) for seed in range(seeds)]
        loops = {"ptbench": fast(path, model, epochs, seeds, device), "plain": [each.result() for each in started]}
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["dataset", "model", "epochs", "loop", "seed", "accuracy", "nll", "hardware", "versions"])
    for loop, scores in loops.items():
        for seed, (accuracy, nll) in enumerate(scores):
            writer.writerow(
                [path.stem, model, epochs, loop, seed, accuracy, round(nll, 4), hardware(device), versions()]
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
