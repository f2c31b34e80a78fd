"""From a row's stored runs to its line of summary.csv and its points in curves.csv."""

from collections.abc import Iterable, Iterator
from typing import Any

from ptbench.data.source import load
from ptbench.describe.keys import digest
from ptbench.describe.run import Run, charged_epochs, lineage
from ptbench.models.build import measure
from ptbench.plan import Row, epoch_flops
from ptbench.results.csv_files import Result
from ptbench.results.metrics import Scores, growing_ensemble, score
from ptbench.store import Record, Store


def collect(row: Row, store: Store) -> Result | None:
    """None while some of the row's work is missing."""
    records: dict[Run, Record] = {}
    for run, epochs in lineage(row.members).items():
        if (record := store.record(run)) is None:
            return None
        records[run] = record
        if record.diverged_before(epochs):
            return Result(_summary(row, records, None), [])
    images = load(row.source).scored.fingerprint
    if not all(store.has_logits(member, records[member.run], images) for member in row.members):
        return None
    points = list(_points(row, records, store))
    curve = [
        _name(row) | {"epochs": epochs, "members": members} | _rounded(scores) | {"config": row.entry.config}
        for epochs, members, scores in points
    ]
    return Result(_summary(row, records, points[-1][2]), curve)


def _points(row: Row, records: dict[Run, Record], store: Store) -> Iterator[tuple[int, int, Scores]]:
    """Charged epochs, finished members and scores: of the network in training, and then of the growing ensemble."""
    scored, first = load(row.source).scored, row.members[0]
    spent = 0
    for run, epochs in lineage([first]).items():
        for epoch, scores in records[run].progress.get(scored.fingerprint, {}).items():
            if epoch <= epochs and run.at(epoch) != first:
                yield spent + epoch, 0, scores
        spent += epochs
    logits = (store.load_logits(member, records[member.run], scored.fingerprint) for member in row.members)
    for count, ensemble in enumerate(growing_ensemble(logits), 1):
        yield charged_epochs(row.members[:count]), count, score(ensemble, scored.labels)


def _name(row: Row) -> dict[str, Any]:
    entry = row.entry
    return {
        "dataset": entry.dataset,
        "model": entry.model,
        "method": entry.label,
        "optimizer": entry.train.optimizer,
        "budget": entry.budget,
        "seed": entry.seed,
    }


def _rounded(scores: Scores | None) -> dict[str, float | None]:
    return {name: scores and round(getattr(scores, name), 6) for name in Scores._fields}


def _summary(row: Row, records: dict[Run, Record], scores: Scores | None) -> dict[str, Any]:
    entry, dataset, training = row.entry, load(row.source), lineage(row.members)
    line = {
        **_name(row),
        "kind": entry.kind,
        "members": len(row.members),
        "epochs": charged_epochs(row.members),
        "updates": sum(epochs * run.steps_per_epoch for run, epochs in training.items()),
        "train_flops": sum(epochs * epoch_flops(run) for run, epochs in training.items()),
        "inference_flops": sum(measure(member.run.model).inference_flops for member in row.members),
        "train_seconds": round(sum(sum(record.seconds[: training[run]]) for run, record in records.items()), 3),
        **_rounded(scores),
        "status": "ok" if scores else "diverged",
        "evaluate_on": entry.sample.evaluate_on,
        "train_images": len(dataset.train),
        "scored_images": len(dataset.scored),
        "precision": _distinct(run.precision for run in training),
        "hardware": _distinct(record.hardware for record in records.values()),
        "workers": _distinct(str(record.workers) for record in records.values()),
        "versions": _distinct(record.versions for record in records.values()),
        "config": entry.config,
        "data": dataset.fingerprint,
        "runs": " ".join(run.key for run in training),
        # Unrounded clock readings never repeat, so they tell one execution of these runs from another.
        "execution": digest([[run.key, record.seconds] for run, record in records.items()]),
    }
    settings = dict(entry.train) | {"lr": entry.train.rate} | dict(entry.method)
    return line | {key: value for key, value in settings.items() if key not in line}


def _distinct(values: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(values))
