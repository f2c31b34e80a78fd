"""What each run has stored, and what is still needed of it.

Weights and logits carry the digest of the weights in their names, and a record, written last, lists the digests.
So the files of two executions of one run are never taken for each other.
"""

import io
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import safetensors.numpy
import safetensors.torch
import torch
from filelock import BaseFileLock, Timeout
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ptbench.data.source import load
from ptbench.describe.run import Checkpoint, Run
from ptbench.errors import Damaged
from ptbench.files import digest_bytes, write_whole
from ptbench.jobs import Job
from ptbench.results.metrics import Scores
from ptbench.results.pruned import Bits, pack
from ptbench.store import layout

Tensors = dict[str, Tensor]
Digest = Annotated[str, Field(pattern="^[0-9a-f]{16}$")]  # it becomes part of a path


class Record(BaseModel):
    """One execution of a run."""

    format: int = layout.FORMAT
    run: dict[str, Any]
    parents: list[str | None]  # digests of the weights that it started from
    keep: list[int]  # epochs whose weights are to be stored
    hardware: str
    workers: int
    versions: str
    seconds: list[float] = Field(default_factory=list)  # of each sound epoch, or of recomputing statistics
    diverged: bool = False
    weights: dict[int, Digest] = Field(default_factory=dict)  # by epoch
    progress: dict[str, dict[int, Scores]] = Field(default_factory=dict)  # by the scored images' fingerprint, by epoch

    def diverged_before(self, epoch: int) -> bool:
        return self.diverged and len(self.seconds) < max(epoch, 1)

    def seconds_until(self, epoch: int) -> float:
        return sum(self.seconds[: max(epoch, 1)])


class Need(Enum):
    NOTHING = 0
    EVALUATION = 1
    TRAINING = 2


class Store:
    def __init__(self, root: Path) -> None:
        layout.check_store(root)
        self.root = root

    def folder(self, run: Run) -> Path:
        return self.root / run.key

    def lock(self, run: Run) -> BaseFileLock:
        return layout.lock(self.folder(run))

    # What is needed

    def need(self, job: Job, branching: bool = True) -> Need:
        """`branching` says that the weights which children start from must be there."""
        if self._orphaned(job.run):
            return Need.NOTHING
        record = self.record(job.run)
        if record is None:
            return Need.TRAINING
        reachable = {epoch for epoch in job.checkpoints if not record.diverged_before(epoch)}
        images = load(job.source).scored.fingerprint
        unscored = {e for e in job.members & reachable if not self.has_logits(job.run.at(e), record, images)}
        to_load = unscored | (job.compared & reachable) | (job.branches & reachable if branching else set())
        if reachable - set(record.weights) or not all(self.has_weights(job.run.at(e), record) for e in to_load):
            return Need.TRAINING
        return Need.EVALUATION if self.unscored(job, record) or self.can_add_masks(job.run) else Need.NOTHING

    def unscored(self, job: Job, record: Record) -> list[tuple[Checkpoint, str]]:
        """The missing logits that stored weights can supply, by member and by the name of the images."""
        images = {name: each.fingerprint for name, each in job.images.items()} | job.corruptions
        return [
            (member, name)
            for member in map(job.run.at, sorted(job.members))
            for name, fingerprint in images.items()
            if not self.has_logits(member, record, fingerprint) and self.has_weights(member, record)
        ]

    def can_add_masks(self, run: Run) -> bool:
        """Whether the run's masks are missing, and its parents' weights are there to make them from."""
        if not run.start or self._masks_path(run).exists():
            return False
        return all((record := self.record(each.run)) and self.has_weights(each, record) for each in run.parents)

    def pending(self, jobs: Sequence[Job]) -> dict[Job, Need]:
        """The jobs with work to do. A parent that is trained again may come out different, so its children count."""
        needs: dict[Job, Need] = {}
        branching: set[Job] = set()
        for job in reversed(jobs):
            needs[job] = self.need(job, job in branching)
            if needs[job] is Need.TRAINING:
                branching.update(job.parents)
        for job in jobs:
            if any(needs[parent] is Need.TRAINING for parent in job.parents):
                needs[job] = Need.TRAINING
        return {job: needs[job] for job in jobs if needs[job] is not Need.NOTHING}

    def _orphaned(self, run: Run) -> bool:
        """Whether an ancestor diverged before the checkpoint that this run needs."""
        return any(
            self._orphaned(parent.run) or ((record := self.record(parent.run)) and record.diverged_before(parent.epoch))
            for parent in run.parents
        )

    # Records

    def record(self, run: Run) -> Record | None:
        """The finished execution, unless there is none or its parents are not the stored ones."""
        path = self.folder(run) / layout.RECORD
        try:
            content = json.loads(path.read_bytes())
            layout.check_format(content["format"], path)
            record = Record.model_validate(content)
        except (FileNotFoundError, KeyError, TypeError, ValueError):
            return None
        return record if record.parents == self.parent_digests(run) else None

    def parent_digests(self, run: Run) -> list[str | None]:
        records = {each: self.record(each) for each in {parent.run for parent in run.parents}}
        return [record.weights.get(each.epoch) if (record := records[each.run]) else None for each in run.parents]

    def finish(self, run: Run, record: Record) -> None:
        write_whole(self.folder(run) / layout.RECORD, record.model_dump_json(indent=1).encode())
        self._resume_path(run).unlink(missing_ok=True)

    # Weights and logits

    def weights_path(self, checkpoint: Checkpoint, record: Record) -> Path:
        epoch = checkpoint.epoch
        return self.folder(checkpoint.run) / f"epoch{epoch}-{record.weights[epoch]}.safetensors"

    def logits_path(self, checkpoint: Checkpoint, record: Record, images: str) -> Path:
        weights = self.weights_path(checkpoint, record)
        return weights.with_name(f"{weights.stem}-{images}.npy")

    def has_weights(self, checkpoint: Checkpoint, record: Record) -> bool:
        return checkpoint.epoch in record.weights and self.weights_path(checkpoint, record).exists()

    def has_logits(self, checkpoint: Checkpoint, record: Record, images: str) -> bool:
        return checkpoint.epoch in record.weights and self.logits_path(checkpoint, record, images).exists()

    def save_weights(self, checkpoint: Checkpoint, record: Record, weights: Tensors) -> None:
        """Store the weights, and enter their digest in the record."""
        content = safetensors.torch.save(_portable(weights))
        record.weights[checkpoint.epoch] = digest_bytes(content)
        write_whole(self.weights_path(checkpoint, record), content)

    def load_weights(self, checkpoint: Checkpoint) -> Tensors:
        record = self.record(checkpoint.run)
        if record is None:
            raise LookupError(f"run {checkpoint.run.key} has not finished")
        return safetensors.torch.load(_read_weights(self.weights_path(checkpoint, record)))

    def save_logits(self, checkpoint: Checkpoint, record: Record, images: str, logits: NDArray[np.float32]) -> None:
        np.save(content := io.BytesIO(), logits)  # given a path, NumPy does not say why a write failed
        write_whole(self.logits_path(checkpoint, record, images), content.getvalue())

    def load_logits(self, checkpoint: Checkpoint, record: Record, images: str) -> NDArray[np.float32]:
        return _read_logits(self.logits_path(checkpoint, record, images))

    # Masks

    def _masks_path(self, run: Run) -> Path:
        return self.folder(run) / layout.MASKS

    def save_masks(self, run: Run, masks: Tensors) -> None:
        packed = {name: pack(mask.numpy()) for name, mask in masks.items()}
        write_whole(self._masks_path(run), safetensors.numpy.save(packed))

    def load_masks(self, run: Run) -> Bits | None:
        """None if they are missing."""
        try:
            return _read_masks(self._masks_path(run)) if run.start else {}
        except FileNotFoundError:
            return None

    # Damage

    def set_aside_damaged(self, run: Run) -> list[Damaged]:
        """Read all the run's files, and rename the damaged ones, so that they count as missing."""
        readers: dict[str, Callable[[Path], object]] = {
            "epoch*.safetensors": _read_weights,
            "epoch*.npy": _read_logits,
            layout.MASKS: _read_masks,
        }
        found = []
        if self.record(run):
            with suppress(Timeout), self.lock(run):
                for path, read in [(path, readers[each]) for each in readers for path in self.folder(run).glob(each)]:
                    try:
                        read(path)
                    except Damaged as damage:
                        path.replace(path.with_name(f"damaged-{path.name}"))
                        found.append(damage)
        return found

    # Unfinished executions

    def _resume_path(self, run: Run) -> Path:
        return self.folder(run) / layout.STATE

    def save_state(self, run: Run, record: Record, state: Tensors) -> None:
        """The record travels inside the file, so that the two cannot disagree."""
        content = safetensors.torch.save(_portable(state), {"record": record.model_dump_json()})
        write_whole(self._resume_path(run), content)

    def resumable(self, job: Job) -> Record | None:
        """The record of an interrupted execution, if continuing it gives all that the job asks."""
        try:
            with safe_open(self._resume_path(job.run), "pt") as file:
                record = Record.model_validate_json(file.metadata()["record"])
        except (FileNotFoundError, SafetensorError, ValueError):
            return None
        layout.check_format(record.format, self._resume_path(job.run))
        passed = [job.run.at(epoch) for epoch in job.checkpoints if epoch <= len(record.seconds)]
        kept = all(self.has_weights(each, record) for each in passed)
        return record if kept and record.parents == self.parent_digests(job.run) else None

    def load_state(self, run: Run) -> Tensors:
        return safetensors.torch.load(self._resume_path(run).read_bytes())


def _read_weights(path: Path) -> bytes:
    if not path.stem.endswith(digest_bytes(content := path.read_bytes())):
        raise Damaged(path, "its content does not have the digest in its name")
    return content


def _read_logits(path: Path) -> NDArray[np.float32]:
    try:
        with path.open("rb") as file:
            return np.asarray(np.lib.format.read_array(file, allow_pickle=False), np.float32)
    except ValueError as error:
        raise Damaged(path, error) from error


def _read_masks(path: Path) -> Bits:
    try:
        return safetensors.numpy.load(path.read_bytes())
    except SafetensorError as error:
        raise Damaged(path, error) from error


def _portable(tensors: Tensors) -> Tensors:
    """Always copies, since safetensors refuses tensors that share memory, as those of tied layers do."""
    layout = torch.contiguous_format
    return {name: tensor.detach().to("cpu", copy=True, memory_format=layout) for name, tensor in tensors.items()}
