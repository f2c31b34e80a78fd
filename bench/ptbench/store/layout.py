"""The store's format and the names in it. Importing this does not import torch."""

from pathlib import Path

from filelock import BaseFileLock, FileLock

from ptbench.errors import BadInput

FORMAT = 1

RECORD, STATE, MASKS, LOCK = "run.json", "resume.safetensors", "masks.bits", "run.lock"


def check_format(found: int, path: Path) -> None:
    if found > FORMAT:
        raise BadInput(f"{path} has format {found}, newer than {FORMAT}; upgrade ptbench")


def check_store(root: Path) -> None:
    """The format is the name of an empty file, so that it survives when two stores are copied into one folder."""
    for path in root.glob("format-*"):
        if (number := path.name.removeprefix("format-")).isdigit():
            check_format(int(number), root)


def run_folders(root: Path) -> list[Path]:
    check_store(root)
    return sorted(path for path in root.glob("?" * 16) if path.is_dir())


def lock(folder: Path) -> BaseFileLock:
    """To be held while anything in a run's folder is written or removed."""
    folder.mkdir(parents=True, exist_ok=True)
    if not (marker := folder.with_name(f"format-{FORMAT}")).exists():
        marker.touch()
    return FileLock(folder / LOCK, timeout=0)
