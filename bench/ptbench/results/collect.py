"""From a row's stored runs to its lines in the CSV files, or a trial's to its line."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ptbench.data.source import load
from ptbench.describe.keys import digest
from ptbench.describe.optimizers import CONSTANTS, constants
from ptbench.describe.run import Run, charged_epochs, lineage
from ptbench.flops import train_flops
from ptbench.models.size import measure
from ptbench.paper.protocols import follows
from ptbench.plan import Row
from ptbench.results.csv_files import Line, Result
from ptbench.results.ensemble import diversity, growing_ensemble
from ptbench.results.metrics import Scores, brier, cross_fitted, score
from ptbench.results.predictions import prediction_columns
from ptbench.results.pruned import mask_columns
from ptbench.results.stability import twin_distances
from ptbench.store.runs import Record, Store

Records = dict[Run, Record]

DIVERGED: Line = dict.fromkeys(Scores._fields) | {"status": "diverged"}


def collect(row: Row, store: Store) -> Result | None:
    """None while some of the row's work is missing."""
    if (records := _records(row, store)) is None:
        return None
    if _diverged(row, records):
        return Result(_summary(row, records, DIVERGED), [], {})
    scored, distances = load(row.source).scored, twin_distances(row, store)
    if distances is None or not _has_logits(row, records, store, scored.fingerprint):
        return None

    curve, seen = list(_progress(row, records)), _scores_on_seen(row, records, store)
    independent = len({member.run for member in row.members if not member.run.parents}) == len(row.members)
    for count, ensemble in enumerate(_ensembles(row, records, store, scored.fingerprint), 1):
        scores = score(ensemble, scored.labels)
        curve.append(_point(row, charged_epochs(row.members[:count]), count, scores, seen.get(count)))
        if independent or count == len(row.members):  # fitting is slow, and only independent networks are a yardstick
            curve[-1] |= _rounded({"scaled_nll": score(cross_fitted(ensemble, scored.labels), scored.labels).nll})
    figures: dict[str, float | None] = {
        **scores._asdict(),
        **_gap(scores, seen.get(count)),
        "brier": brier(ensemble, scored.labels),
        "scaled_nll": curve[-1]["scaled_nll"],
        **diversity(_logits(row, records, store, scored.fingerprint), scored.labels),
    }
    columns = _rounded(figures) | _masks(row, records, store) | _corrupted(row, records, store) | {"status": "ok"}
    if row.twins:
        curve = [point | {"parameter_distance": distances.get(point["epochs"])} for point in curve]
        columns |= {"parameter_distance": curve[-1]["parameter_distance"], "twin_run": row.twins[1].key}
    predictions = _name(row) | {"config": row.entry.config} | prediction_columns(ensemble, scored.labels)
    return Result(_summary(row, records, columns), curve, predictions)


def collect_trial(row: Row, store: Store) -> Line | None:
    """None while some of the trial's work is missing."""
    dataset, figures = load(row.source), DIVERGED
    if (records := _records(row, store)) is None:
        return None
    if not _diverged(row, records):
        if not _has_logits(row, records, store, dataset.scored.fingerprint):
            return None
        scores = score(_whole_ensemble(row, records, store, dataset.scored.fingerprint), dataset.scored.labels)
        figures = _rounded(scores._asdict()) | {"status": "ok"}
    return {
        **_name(row),
        **figures,
        **_execution(row, records),
        "lr": row.entry.train.rate,
        "epochs": charged_epochs(row.members),
        "train_images": len(dataset.train),
        "scored_images": len(dataset.scored),
        "data": dataset.fingerprint,
    }


def _records(row: Row, store: Store) -> Records | None:
    """Those of all the row's runs, or of those up to one that diverged."""
    records: Records = {}
    for run, epochs in lineage(row.members).items():
        if (record := store.record(run)) is None:
            return None
        records[run] = record
        if record.diverged_before(epochs):
            break
    return records


def _diverged(row: Row, records: Records) -> bool:
    return any(run in records and records[run].diverged_before(epochs) for run, epochs in lineage(row.members).items())


def lacks_columns(row: Row, written: Result) -> bool:
    """Whether collecting the row now could say more than its written lines do."""
    whole = written.summary.get("train_accuracy") and written.predictions
    return lacks_corrupted(row, written.summary) or (written.summary["status"] == "ok" and not whole)


def lacks_corrupted(row: Row, written: Line) -> bool:
    other_images = row.corrupted is not None and written.get("corrupted_data") != row.corrupted.fingerprint
    return written["status"] == "ok" and other_images


def is_stored(row: Row, written: Line, store: Store) -> bool:
    """Whether the store has the very execution that the line came from, and not merely runs with its keys."""
    records = {run: record for run in lineage(row.members) if (record := store.record(run))}
    now = _execution(row, records)
    column = "execution" if written.get("execution") else "train_seconds"
    return len(records) == len(written["runs"].split()) and str(now[column]) == written[column]


def _has_logits(row: Row, records: Records, store: Store, images: str) -> bool:
    return all(store.has_logits(member, records[member.run], images) for member in row.members)


def _logits(row: Row, records: Records, store: Store, images: str) -> Iterator[NDArray[np.float32]]:
    return (store.load_logits(member, records[member.run], images) for member in row.members)


def _ensembles(row: Row, records: Records, store: Store, images: str) -> Iterator[NDArray[np.float64]]:
    return growing_ensemble(_logits(row, records, store, images), row.entry.train.combine)


def _whole_ensemble(row: Row, records: Records, store: Store, images: str) -> NDArray[np.float64]:
    return deque(_ensembles(row, records, store, images), 1).pop()


def _scores_on_seen(row: Row, records: Records, store: Store) -> dict[int, Scores]:
    """On training images, by the number of members. Nothing if some logits are missing."""
    seen = load(row.source).seen
    if not _has_logits(row, records, store, seen.fingerprint):
        return {}
    ensembles = _ensembles(row, records, store, seen.fingerprint)
    return {count: score(ensemble, seen.labels) for count, ensemble in enumerate(ensembles, 1)}


def _gap(scores: Scores, seen: Scores | None) -> dict[str, float]:
    if seen is None:
        return {}
    return {"train_accuracy": seen.accuracy, "train_nll": seen.nll, "gap": seen.accuracy - scores.accuracy}


def _progress(row: Row, records: Records) -> Iterator[Line]:
    """The network in training, up to the first member."""
    dataset, end = load(row.source), charged_epochs(row.members[:1])
    spent: float = 0
    for run, epochs in lineage(row.members[:1]).items():
        progress = records[run].progress
        seen = progress.get(dataset.seen.fingerprint, {}) if row.training_curves else {}
        for epoch, scores in progress.get(dataset.scored.fingerprint, {}).items():
            if epoch <= epochs and (cost := round(spent + epoch * run.epoch_cost, 9)) < end:
                yield _point(row, cost, 0, scores, seen.get(epoch))
        spent += epochs * run.epoch_cost


def _point(row: Row, epochs: float, members: int, scores: Scores, seen: Scores | None) -> Line:
    figures = _rounded(scores._asdict() | _gap(scores, seen))
    return _name(row) | {"epochs": epochs, "members": members, **figures, "config": row.entry.config}


def _masks(row: Row, records: Records, store: Store) -> Line:
    pruned = {run: bits for run in records if (bits := store.load_masks(run)) is not None}
    return mask_columns(row.members, pruned) if len(pruned) == len(records) else {}


def _corrupted(row: Row, records: Records, store: Store) -> Line:
    """The mean over corruptions of each one's scores, or nothing if some logits are missing."""
    if row.corrupted is None:
        return {}
    corruptions, labels = row.corrupted.fingerprints.values(), row.corrupted.labels
    if not all(_has_logits(row, records, store, images) for images in corruptions):
        return {}
    scores = [score(_whole_ensemble(row, records, store, images), labels) for images in corruptions]
    means = {f"corrupted_{name}": float(mean) for name, mean in zip(Scores._fields, np.mean(scores, 0), strict=True)}
    return _rounded(means) | {"corrupted_data": row.corrupted.fingerprint}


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


def _rounded(figures: Mapping[str, float | None]) -> Line:
    return {name: figure and round(figure, 6) for name, figure in figures.items()}


def _execution(row: Row, records: Records) -> Line:
    training = lineage(row.members)
    return {
        "train_seconds": round(sum(record.seconds_until(training[run]) for run, record in records.items()), 3),
        "runs": " ".join(run.key for run in training),
        # Unrounded clock readings never repeat, so they tell one execution of these runs from another.
        "execution": digest([[run.key, record.seconds] for run, record in records.items()]),
    }


def _summary(row: Row, records: Records, figures: Line) -> Line:
    entry, dataset, training = row.entry, load(row.source), lineage(row.members)
    line = {
        **_name(row),
        "kind": entry.kind,
        "members": len(row.members),
        "epochs": charged_epochs(row.members),
        "updates": sum(epochs * run.steps_per_epoch for run, epochs in training.items()),
        "train_flops": sum(train_flops(run, epochs) for run, epochs in training.items()),
        "inference_flops": sum(measure(member.run.model).inference_flops for member in row.members),
        **_execution(row, records),
        **figures,
        "follows": follows(row),
        "evaluate_on": entry.sample.evaluate_on,
        "train_images": len(dataset.train),
        "scored_images": len(dataset.scored),
        "precision": _distinct(run.precision for run in training),
        "hardware": _distinct(record.hardware for record in records.values()),
        "workers": _distinct(str(record.workers) for record in records.values()),
        "versions": _distinct(record.versions for record in records.values()),
        "config": entry.config,
        "data": dataset.fingerprint,
    }
    if entry.model_code:
        line["model_code"] = entry.model_code
    if choice := row.choice:
        line |= {"lr": choice.lr, "lr_at_edge": choice.at_edge}
        line |= {"tuning_epochs": choice.epochs, "tuning_trials": choice.trials}
    optimizer = {"lr": entry.train.rate} | dict.fromkeys(CONSTANTS) | constants(entry.train)
    settings = dict(entry.train) | optimizer | dict(entry.method)
    return line | {key: value for key, value in settings.items() if key not in line}


def _distinct(values: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(values))
