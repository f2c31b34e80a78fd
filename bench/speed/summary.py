"""What the speed cases found, as the Markdown that ends their output."""

from dataclasses import dataclass, field

from tabulate import tabulate

from ptbench.training.placement import versions
from ratios import Ratios

EPOCH_IMAGES = 50_000


@dataclass
class Summary:
    ratios: Ratios
    yardstick: dict = field(default_factory=dict)  # images per second, by model and loop
    throughput: dict = field(default_factory=dict)  # ptbench's, by model and how it ran
    notes: list = field(default_factory=list)

    def markdown(self):
        parts = [f"{self.ratios.kind}; {versions()}"]
        if self.throughput:
            headers = ["Model", "Run as", "Images/s", "Epoch (s)", "plain", "expert", "vs plain", "vs expert"]
            rows = [self._throughput_row(*case, rate) for case, rate in self.throughput.items()]
            parts.append(_table(rows, headers, labels=2))
        if self.ratios.measured:
            headers = ["Case", "Ratio to steady plain", "Stored", "Change"]
            parts.append(_table([self._ratio_row(case) for case in self.ratios.measured], headers, labels=1))
        return "\n\n".join(filter(None, [*parts, "\n".join(f"- {note}" for note in self.notes)]))

    def _throughput_row(self, model, how, rate):
        loops = [self.yardstick.get((model, kind)) for kind in ("plain", "expert")]
        rates, ratios = [each and f"{each:,.0f}" for each in loops], [each and f"{rate / each:.2f}x" for each in loops]
        return [model, how, f"{rate:,.0f}", f"{EPOCH_IMAGES / rate:.3g}", *rates, *ratios]

    def _ratio_row(self, case):
        ratio, stored = self.ratios.measured[case], self.ratios.stored.get(case)
        change = stored and f"{'too slow: ' * self.ratios.too_slow(case)}{ratio / stored - 1:+.0%}"
        return [case, f"{ratio:.3g}", stored and f"{stored:.3g}", change]


def _table(rows, headers, labels):
    alignment = ["left"] * labels + ["right"] * (len(headers) - labels)
    return tabulate(rows, headers, "pipe", disable_numparse=True, colalign=alignment)
