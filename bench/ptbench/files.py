"""Writing a file so that no reader ever sees half of it, and telling whether files have changed."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which then replaces `path` in one step. The caller holds the folder's lock."""
    partial = path.with_name(f"partial-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file)  # or a machine that loses power could keep the new name without the content
        partial.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # a failed write does not say which file it was
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as partial:
        partial.write_bytes(content)


def digest_bytes(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def digest_files(paths: Iterable[Path]) -> str:
    return digest_bytes(b"".join(hashlib.sha256(path.read_bytes()).digest() for path in paths))
