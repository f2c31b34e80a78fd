"""The names of data sets, which a suite can be read against without importing NumPy."""

from pathlib import Path

CIFAR = ("cifar10", "cifar100")
BUILT_IN_DATA = (*CIFAR, "digits")


def supplied_names(folder: Path) -> set[str]:
    return {path.stem for path in folder.glob("*.npz")} | {path.parent.name for path in folder.glob("*/train")}
