"""A user's own code, named as `module:Name`: importing it, and telling when it has been edited."""

import ast
import functools
import importlib.util
import json
import pkgutil
import re
import sys
import traceback
from collections.abc import Iterator
from importlib.machinery import PathFinder
from pathlib import Path

from ptbench.files import digest_bytes

# Their versions are recorded instead, even where they are not installed in the usual way.
LIBRARIES = ("ptbench", "ptbench_baselines", "torch", "torchvision", "timm", "numpy", "pydantic")

_imported: dict[str, str] = {}  # the text that each module had when this process imported it


def is_target(name: str) -> bool:
    return re.fullmatch(r"[\w.]+:[\w.]+", name) is not None


def search_first(folder: Path) -> None:
    """Worker processes inherit the path."""
    sys.path[:] = [str(folder), *(each for each in sys.path if each != str(folder))]


def search_last(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def look_again() -> None:
    """A command keeps to the code that it first saw. A notebook calls this to see the edits since."""
    importlib.invalidate_caches()
    for cached in (find, fingerprint, _files, _text):
        cached.cache_clear()


@functools.cache
def find(target: str) -> object:
    """Import `module:Name`, or raise ValueError."""
    try:
        texts = {name: _text(path) for name, path in _files(target).items() if not _is_installed(name, path)}
        if any(name in sys.modules and _imported.get(name) != text for name, text in texts.items()):
            for name in texts:
                sys.modules.pop(name, None)
        _imported.update(texts)
        return pkgutil.resolve_name(target)
    except Exception as error:  # importing runs the user's code
        raise ValueError(f"cannot import '{target}': {explain(error, target)}") from error


def explain(error: Exception, target: str) -> str:
    """In one line, with the last place in the user's own files that it passed."""
    own = {str(path) for path in _files(target).values()}
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename in own]
    first_line = str(error).strip().partition("\n")[0]
    place = f" ({Path(frames[-1].filename).name}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {first_line}{place}"


@functools.cache
def fingerprint(target: str) -> str:
    """Stands for the text of a module and of the user's other modules that it imports. Empty for a library."""
    texts = [_text(path) for path in _files(target).values()]
    content = json.dumps(texts[0] if len(texts) == 1 else sorted(texts))
    return digest_bytes(content.encode()) if texts else ""


@functools.cache
def _files(target: str) -> dict[str, Path]:
    """By module. Imports are read and not executed, so those inside functions count too."""
    module = target.partition(":")[0]
    files: dict[str, Path] = {}
    waiting, seen = [module], {module}
    while waiting:
        path = _locate(name := waiting.pop())
        if path and (name.partition(".")[0] == module.partition(".")[0] or not _is_installed(name, path)):
            files[name] = path
            waiting += set(_imports(name, path)) - seen
            seen.update(waiting)
    return files


def _imports(name: str, path: Path) -> Iterator[str]:
    """Everything that could be the name of a module that this one needs."""
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    yield package
    try:
        nodes = ast.walk(ast.parse(path.read_bytes()))
    except SyntaxError:
        return  # importing it says where
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level <= len(package.split(".")) * bool(package):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield from (base, *(f"{base}.{each.name}" for each in node.names))


def _locate(name: str) -> Path | None:
    """A module's source file, found without importing anything."""
    top, *parts = name.split(".")
    if not top or top in LIBRARIES or top in sys.stdlib_module_names or top == "__main__":
        return None
    if (spec := PathFinder.find_spec(top) or importlib.util.find_spec(top)) is None:
        return None
    stems = [Path(folder, *parts) for folder in spec.submodule_search_locations or ()]
    paths = [each for stem in stems for each in (stem / "__init__.py", stem.with_suffix(".py"))]
    return next((each for each in (paths if parts else [Path(spec.origin or "")]) if _is_source(each)), None)


def _is_source(path: Path) -> bool:
    return path.suffix == ".py" and path.is_file()


def _is_installed(name: str, path: Path) -> bool:
    root = path.parents[name.count(".") + (path.name == "__init__.py")]
    return root.name in ("site-packages", "dist-packages")


@functools.cache
def _text(path: Path) -> str:
    """The same whatever the line endings."""
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    return text if text.endswith("\n") else f"{text}\n"
