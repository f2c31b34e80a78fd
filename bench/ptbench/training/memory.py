"""Whether a data set fits, judged before it is read."""

import math
import os
from pathlib import Path

import torch
from rich.filesize import decimal

from ptbench.data.source import Source, stored_shapes
from ptbench.errors import BadInput
from ptbench.training.batches import PAD

CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def host_bytes() -> int:
    limits = [text for path in CONTAINER_LIMITS if path.exists() and (text := path.read_text().strip()).isdigit()]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *map(int, limits)])


def workers_that_fit(sources: set[Source], devices: tuple[torch.device, ...]) -> int:
    """How many processes have room for the images, which the command holds as well. Raises BadInput if none has."""
    in_command = in_worker = 0
    for source in sources:
        if not (shapes := stored_shapes(source)):
            continue
        (count, height, width, channels), *others = shapes
        read = sum(map(math.prod, shapes))
        used = min(count, source.train_size or count)
        # While the training images are padded, the device holds them twice. Later it holds the scored ones too.
        padded = used * (height + 2 * PAD) * (width + 2 * PAD) * channels
        placed = padded + max([used, *(source.test_size or each[0] for each in others)]) * height * width * channels
        for device in devices:
            if device.type == "cuda":
                room = torch.cuda.get_device_properties(device).total_memory
                _check(source, placed, room, str(device), "Set train_size, or use smaller images")
        in_command += read
        in_worker += read + padded * (devices[0].type != "cuda")
        _check(source, in_command + in_worker, host_bytes(), "this machine", "Use fewer or smaller images")
    return (host_bytes() - in_command) // max(in_worker, 1)


def _check(source: Source, needed: int, room: int, place: str, remedy: str) -> None:
    if needed > room:
        raise BadInput(
            f"{source.name} is too large: training on it needs {decimal(needed)} of memory for the images alone, "
            f"and {place} has {decimal(room)}. {remedy}."
        )
