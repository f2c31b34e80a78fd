"""A data set as folders of image files: NAME/train/CLASS/ and NAME/test/CLASS/."""

import hashlib
import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from PIL import Image, ImageOps

from ptbench.data.arrays import Images, Part, Shape
from ptbench.errors import BadInput, unknown
from ptbench.files import replacing
from ptbench.spelling import respell

LAYOUT = "it must hold train/CLASS/ and test/CLASS/, with the images of each class"
SUFFIXES = (".png", ".jpg", ".jpeg", ".jfif", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pbm", ".pgm", ".ppm")
UNREADABLE = (".heic", ".heif", ".avif", ".dcm")  # an error, since passing over them would lose images
LARGEST_UNTHREADED = 64 * 64 * 3
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")


def read_folder(folder: Path, part: Part) -> Images:
    """Decoding is slow and every worker needs the images, so they are kept in a hidden file while none changes."""
    paths, labels = _listing(folder, part)
    states = [(path[len(str(folder)) :], (stat := os.stat(path)).st_size, stat.st_ctime_ns) for path in paths]  # noqa: PTH116
    listing, cache = hashlib.sha256(repr(states).encode()).hexdigest(), folder / f".ptbench-{part}.npz"
    with suppress(OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile), np.load(cache) as kept:
        return Images(kept[listing], labels)
    pixels = _decode_all(paths)
    # The folder may be read-only.
    with suppress(OSError), FileLock(cache.with_suffix(".lock")), replacing(cache) as partial:
        np.savez(partial, **{listing: pixels})  # type: ignore[arg-type]
    return Images(pixels, labels)


def folder_shape(folder: Path, part: Part) -> Shape:
    """Judged from the first image."""
    paths, _ = _listing(folder, part)
    height, width, channels = _decode(paths[0]).shape
    return len(paths), height, width, channels


def _listing(folder: Path, part: Part) -> tuple[list[str], NDArray[np.int64]]:
    """Classes are numbered in the order of their names, as torchvision's ImageFolder numbers them."""
    classes = [each.name for each in _class_folders(folder / "train")]
    if len(classes) < 2:
        raise BadInput(f"{folder / 'train'} has fewer than two folders of images; {LAYOUT}")
    found = []
    for each in _class_folders(folder / part):
        if (name := respell(each.name, classes)) not in classes:
            raise BadInput(f"{each.path}: {unknown('class', name, classes[:40], classes[40:])}, as in train/")
        paths, label = list(_images(each.path)), classes.index(name)
        if not paths and part == "train":
            raise BadInput(f"{each.path} has no images; allowed: files that end in {', '.join(SUFFIXES)}")
        found += [(label, path) for path in paths]
    if not found:
        raise BadInput(f"{folder / part} has no images; {folder}: {LAYOUT}")
    found.sort()
    return [path for _, path in found], np.array([label for label, _ in found], np.int64)


def _class_folders(folder: Path) -> list[os.DirEntry[str]]:
    entries = _visible(str(folder)) if folder.is_dir() else []
    if loose := [each.path for each in entries if _is_image(each)]:
        raise BadInput(f"{loose[0]} is in no class's folder; {folder.parent}: {LAYOUT}")
    return [each for each in entries if each.is_dir()]


def _images(folder: str) -> Iterator[str]:
    for each in _visible(folder):
        if each.is_dir():
            yield from _images(each.path)
        elif _is_image(each):
            yield each.path


def _visible(folder: str) -> list[os.DirEntry[str]]:
    """Without what file managers, archivers and notebooks leave behind."""
    entries = [each for each in os.scandir(folder) if not each.name.startswith((".", "__MACOSX", "@eaDir"))]
    return sorted(entries, key=lambda each: each.name)


def _is_image(entry: os.DirEntry[str]) -> bool:
    return entry.name.lower().endswith(SUFFIXES + UNREADABLE) and not entry.is_dir()


def _decode_all(paths: list[str]) -> NDArray[np.uint8]:
    """Grey if every image is."""
    pixels = np.empty((len(paths), *_decode(paths[0]).shape), np.uint8)
    # Decoding lets other threads run, but a small image takes less time than the Python around it.
    threads = joblib.cpu_count() if pixels[0].size > LARGEST_UNTHREADED else 1
    decoded = joblib.Parallel(threads, "threading", "generator", batch_size=16)(map(joblib.delayed(_decode), paths))
    for index, (path, image) in enumerate(zip(paths, decoded, strict=True)):
        if image.shape[:2] != pixels.shape[1:3]:
            sizes = f"{image.shape[1]} x {image.shape[0]} pixels, but {paths[0]} {pixels.shape[2]} x {pixels.shape[1]}"
            raise BadInput(f"{path} has {sizes}; resize the images to one size")
        if image.shape[2] > pixels.shape[3]:
            pixels = pixels.repeat(3, axis=3)
        pixels[index] = image
    return pixels


def _decode(path: str) -> NDArray[np.uint8]:
    """As a viewer shows it: upright, and on white where it is transparent. One channel if it has no colour."""
    try:
        with Image.open(path, formats=FORMATS) as file:
            ImageOps.exif_transpose(file, in_place=True)
            if file.mode.startswith(("I", "F")):
                return _eight_bits(np.asarray(file)[..., None])
            image: Image.Image = file
            if file.has_transparency_data:
                image = Image.alpha_composite(Image.new("RGBA", file.size, "white"), file.convert("RGBA"))
            pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise BadInput(f"{path} cannot be read as an image ({error}). Replace it or remove it.") from error
    return pixels[..., :1] if all(np.array_equal(pixels[..., 0], pixels[..., other]) for other in (1, 2)) else pixels


def _eight_bits(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Only its owner knows which part of a deeper image's range matters, so nothing is rounded away."""
    high, low = np.divmod(pixels, 256)
    if pixels.dtype.kind != "u" or not ((low == high) | (low == 0)).all():
        raise ValueError("it has more than 8 bits a pixel; scale the set to 0 to 255")
    return np.asarray(high, np.uint8)
