"""From a written row back to its members in the store."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import torch
from numpy.typing import NDArray

from ptbench import own_code
from ptbench.api.network import Ensemble
from ptbench.data.source import Dataset, load
from ptbench.describe.run import Precision
from ptbench.errors import BadInput
from ptbench.models.build import build, on_device
from ptbench.plan import Choice, Row, blaming, make_rows, source_of
from ptbench.request import Request
from ptbench.results.collect import is_stored
from ptbench.results.csv_files import ROW_NAME
from ptbench.results.folder import ResultsFolder, entry_id
from ptbench.store.runs import Record, Store
from ptbench.suites.entry import Entry
from ptbench.suites.suite import Suite
from ptbench.training.batches import channel_statistics


class Stored(NamedTuple):
    row: Row
    store: Store
    records: list[Record]  # one for each member

    def logits(self) -> NDArray[np.float32]:
        images = load(self.row.source).scored.fingerprint
        members = list(zip(self.row.members, self.records, strict=True))
        if not all(self.store.has_logits(*each, images) for each in members):
            raise BadInput(f"the logits of {self.row.entry.title} are not in {self.store.root}")
        return np.stack([self.store.load_logits(*each, images) for each in members])

    def ensemble(self) -> Ensemble:
        networks = []
        for member, record in zip(self.row.members, self.records, strict=True):
            if not self.store.has_weights(member, record):
                raise BadInput(f"the weights of {self.row.entry.title} are no longer in {self.store.root}")
            networks.append(on_device(build(member.run.model), torch.device("cpu")))
            networks[-1].load_state_dict(self.store.load_weights(member))
        statistics = channel_statistics(torch.from_numpy(load(self.row.source).train.pixels))
        return Ensemble(networks, *statistics, self.row.entry.train.combine).eval()


def images(request: Request) -> tuple[torch.Tensor, torch.Tensor]:
    suite, entries = _select(request, ["dataset"])
    scored = _dataset(suite, entries[0], request).scored
    return torch.tensor(scored.pixels).permute(0, 3, 1, 2), torch.tensor(scored.labels)


def find(request: Request) -> Stored:
    """The written row says which precision and tuned rate it had, so it may come from another machine."""
    suite, (entry,) = _select(request, ROW_NAME)
    fingerprints = {entry.dataset: _dataset(suite, entry, request).fingerprint}
    folder = ResultsFolder(request.results / suite.name, suite, fingerprints)
    if (written := folder.current().get(entry_id(entry))) is None:
        raise BadInput(f"{folder.path} has no row for {entry.title} with its present settings, code and data; run it")
    line, store = written.summary, Store(request.results / "runs")
    if line["status"] != "ok":
        raise BadInput(f"{entry.title} diverged, so it has no members")
    choice = Choice(lr=float(line["lr"]), trials=0, epochs=0, at_edge=False) if entry.search else None
    precision = cast(Precision, line["precision"].partition(";")[0])
    (row,) = make_rows(suite, [entry], request.data, precision, lambda _: choice)
    if not is_stored(row, line, store):
        raise BadInput(f"the runs that {entry.title} came from are not in {store.root}")
    return Stored(row, store, [record for member in row.members if (record := store.record(member.run))])


def _select(request: Request, keys: Sequence[str]) -> tuple[Suite, list[Entry]]:
    """The entries of the slice, which have to agree in these keys. Files may have changed since the last call."""
    own_code.look_again()
    load.cache_clear()
    suite = replace(request.load_suite(), corrupted=False)
    entries = suite.select(request.only)
    if open_keys := [key for key in keys if len({entry_id(each)[ROW_NAME.index(key)] for each in entries}) > 1]:
        raise BadInput(f"{len(entries)} rows of {suite.origin} match; say which {' and '.join(open_keys)}")
    return suite, entries


def _dataset(suite: Suite, entry: Entry, request: Request) -> Dataset:
    with blaming(suite.origin):
        return load(source_of(entry, request.data))
