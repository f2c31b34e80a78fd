"""Which row of the paper's suites, if any, a row repeats exactly."""

import functools
from collections import defaultdict
from dataclasses import replace

from ptbench.data.source import Source, load
from ptbench.describe.run import Checkpoint, Precision
from ptbench.paper import SUITES
from ptbench.plan import Row, base_run
from ptbench.suites.entry import Entry
from ptbench.suites.suite import load_suite

WHOLE_CIFAR = ((50_000, 32, 32, 3), (10_000, 32, 32, 3))


def follows(row: Row) -> str:
    """`SUITE/LABEL`, or nothing. Rows are compared by their runs, so labels, seeds and precision do not count."""
    entry, dataset = row.entry, load(row.source)
    whole = (dataset.train.pixels.shape, dataset.scored.pixels.shape) == WHOLE_CIFAR
    if not whole or entry.sample.evaluate_on != "test" or (entry.train.combine != "softmax" and len(row.members) > 1):
        return ""
    matches = _protocols(row.source, entry.model, entry.seed, row.members[0].run.precision).get(tuple(row.members), [])
    # The unpruned control is in several places, so the row's own label decides between them.
    return max(matches, key=lambda protocol: protocol.partition("/")[2] == entry.label, default="")


@functools.cache
def _protocols(source: Source, model: str, seed: int, precision: Precision) -> dict[tuple[Checkpoint, ...], list[str]]:
    protocols = defaultdict(list)
    for suite, entry in _entries():
        if (entry.dataset, entry.model) == (source.name, model):
            members = entry.method.checkpoints(base_run(replace(entry, seed=seed), source, precision))
            protocols[tuple(members)].append(f"{suite}/{entry.label}")
    return protocols


@functools.cache
def _entries() -> list[tuple[str, Entry]]:
    return [(suite, entry) for suite in SUITES for entry in load_suite(suite).entries if entry.seed == 0]
