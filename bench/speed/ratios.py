"""Speeds as ratios to the plain loop, stored for each kind of hardware."""

import torch

from ptbench.describe.keys import digest
from ptbench.results.csv_files import read_lines, write_lines
from ptbench.training.placement import hardware

COLUMNS = ("hardware", "case", "ratio")
ALLOWED_LOSS = 0.2


def hardware_kind(device):
    """Generations of a processor can share a name, so its features count. The plain loop makes a GPU's host count."""
    features = sorted(name for name, has in torch.cpu.get_capabilities().items() if has is True)
    host = f"{hardware(torch.device('cpu'))} ({digest(features)[:6]})"
    return host if device.type == "cpu" else f"{hardware(device)} on {host}"


class Ratios:
    def __init__(self, path, kind):
        self.path, self.kind, self.lines = path, kind, read_lines(path, COLUMNS)
        self.stored = {line["case"]: _ratio(line, path) for line in self.lines if line["hardware"] == kind}
        self.measured = {}

    def too_slow(self, case):
        return case in self.stored and self.measured[case] < (1 - ALLOWED_LOSS) * self.stored[case]

    def new_cases(self):
        return [case for case in self.measured if case not in self.stored]

    def store(self, cases):
        """Other hardware's ratios stay, and so do those of other cases."""
        lines = {(line["hardware"], line["case"]): line for line in self.lines}
        for case in cases:
            lines[self.kind, case] = {"hardware": self.kind, "case": case, "ratio": f"{self.measured[case]:.3g}"}
        self.path.parent.mkdir(parents=True, exist_ok=True)
        write_lines(self.path, COLUMNS, [line for _, line in sorted(lines.items())])


def _ratio(line, path):
    try:
        if float(line["ratio"]) > 0:
            return float(line["ratio"])
    except ValueError:
        pass
    raise ValueError(f"{path}: the ratio of {line['case']} is '{line['ratio']}'; write a number above 0, like 2.5")
