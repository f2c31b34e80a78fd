"""Score stored networks in two ways that ptbench never does, to explain gaps from Table 1. It trains nothing.

python bench/gaps/rescore.py DATA RESULTS
"""

import sys
from dataclasses import replace
from pathlib import Path

import torch

from ptbench.data.source import load
from ptbench.experiment import Experiment
from ptbench.models.build import build
from ptbench.suites.suite import load_suite
from ptbench.training.batches import DeviceData

CPU = torch.device("cpu")


@torch.no_grad()
def rescore(suite: str, method: str, how: str, data: Path, results: Path) -> None:
    """On the test images and in training mode, which for a LeNet only leaves its dropout on."""
    experiment = Experiment(load_suite(suite), CPU, data, results, ["model=lenet_l", "seed=0", f"method={method}"])
    for row in experiment.rows:
        (member,), test = row.members, load(replace(row.source, evaluate_on="test")).scored
        network, normalise = build(member.run.model), DeviceData(load(row.source), CPU).normalise
        network.load_state_dict(experiment.store.load_weights(member))
        torch.manual_seed(0)
        logits = torch.cat([network(normalise(pixels)) for pixels in torch.from_numpy(test.pixels).split(200)])
        print(f"{row.entry.title}, {how}: {100 * (logits.argmax(1).numpy() == test.labels).mean():.2f}")


if __name__ == "__main__":
    folders = [Path(each) for each in sys.argv[1:]]
    rescore("paper-small", "dropout", "with dropout left on", *folders)
    rescore(str(Path(__file__).with_name("gaps.toml")), "single", "on the test images", *folders)
