"""Where and how runs execute. None of this depends on what is already stored."""

import platform
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import joblib
import numpy as np
import timm
import torch

from ptbench.describe.run import Model, Precision
from ptbench.errors import BadInput, unknown
from ptbench.flops import epoch_flops, pass_flops
from ptbench.jobs import Job
from ptbench.models.build import draws_numbers
from ptbench.version import __version__

MOST_CPU_WORKERS = 16  # each holds its own torch and data, about 1 GB

# Rules of thumb for a data-centre GPU, from arithmetic and not from measurement.
FLOPS_THAT_REPAY_COMPILING = 2e16  # a few minutes of training, against about a minute of compiling
STEP_FLOPS_THAT_FILL_A_GPU = 1e12  # at batch 128, WRN-16-4 has 0.3e12 and WRN-28-10 has 4e12
GPU_LANES = 4


@dataclass(frozen=True, kw_only=True)
class Placement:
    device: torch.device
    other_devices: tuple[torch.device, ...] = ()
    workers: int = 1  # processes on each device
    threads: int = 1  # in each process
    lanes: int = 1  # runs side by side in each process
    compiled: frozenset[Model] = frozenset()
    capture: bool = False  # whether the step replays as a CUDA graph

    @property
    def devices(self) -> tuple[torch.device, ...]:
        return self.device, *self.other_devices

    def lanes_for(self, model: Model) -> int:
        """A model with dropout needs its process's generator to itself."""
        return 1 if self.lanes == 1 or draws_numbers(model) else self.lanes


def find_device(name: str) -> torch.device:
    """Resolve `--device`. A named device is never swapped for another. `cuda`, without a number, is all GPUs."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())] if torch.cuda.is_available() else []
    available = ["auto", "cpu", *(["cuda", *gpus] if gpus else []), *(["mps"] if torch.mps.is_available() else [])]
    if name in available:
        return torch.device(("cuda" if gpus else "cpu") if name == "auto" else name)
    if name.startswith(("cuda", "mps")):
        raise BadInput(f"--device {name}: torch finds no such GPU here; allowed: {', '.join(available)}")
    raise BadInput(f"--device: {unknown('device', name, available)}")


def each_device(device: torch.device) -> tuple[torch.device, ...]:
    if device == torch.device("cuda"):
        return tuple(torch.device("cuda", index) for index in range(torch.cuda.device_count()))
    return (device,)


def native_precision(device: torch.device) -> Precision:
    """bfloat16 where the hardware computes in it; emulated, it is slower than float32."""
    if device.type == "cuda":
        native = all(torch.cuda.get_device_capability(each)[0] >= 8 for each in each_device(device))
    else:
        features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
        native = bool(features.get("avx512_bf16") or features.get("amx_bf16"))
    return "bfloat16" if native else "float32"


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    name = torch.cpu.get_capabilities().get("cpu_name") or platform.machine()
    return f"{name}, {_cores()} CPU cores" if device.type == "cpu" else f"{name}, {device.type}"


def versions() -> str:
    libraries = ", ".join(f"{module.__name__} {module.__version__}" for module in (torch, timm, np))
    return f"ptbench {__version__}, Python {platform.python_version()}, {libraries}"


def place(
    device: torch.device, jobs: Sequence[Job], suite_rows: int, most_workers: int = MOST_CPU_WORKERS
) -> Placement:
    """`jobs` includes the stored ones, and `suite_rows` counts the whole suite, since threads change rounding."""
    if device.type == "cpu":
        # Small networks scale better over processes than over threads.
        workers = min(_cores(), suite_rows, MOST_CPU_WORKERS)
        return Placement(device=device, workers=min(workers, most_workers), threads=_cores() // workers)
    device, *others = each_device(device)
    threads = min(max(_cores() // (1 + len(others)), 1), 4)
    if device.type != "cuda":
        return Placement(device=device, threads=threads)
    work: Counter[Model] = Counter()
    for job in jobs:
        work[job.run.model] += job.epochs * epoch_flops(job.run)
    largest_step = max(pass_flops(job.run) for job in jobs)
    return Placement(
        device=device,
        other_devices=tuple(others[: most_workers - 1]),
        threads=threads,
        lanes=GPU_LANES if largest_step < STEP_FLOPS_THAT_FILL_A_GPU else 1,
        compiled=frozenset(model for model, flops in work.items() if flops >= FLOPS_THAT_REPAY_COMPILING),
        capture=True,
    )


def new_stream(device: torch.device) -> torch.cuda.Stream | None:
    """Each live CUDA graph needs a stream of its own."""
    return torch.cuda.Stream(device) if device.type == "cuda" else None


def synchronize(device: torch.device) -> None:
    """Wait for every stream of the device."""
    if device.type != "cpu":
        torch.accelerator.synchronize(device)


def _cores() -> int:
    return int(joblib.cpu_count(only_physical_cores=True))  # respects affinity and container quotas
