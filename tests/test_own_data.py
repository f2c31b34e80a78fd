"""A user's own images, as folders or as arrays."""

import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

from helpers import CPU, PRUNE_TUNE, SINGLE, pictures, save
from ptbench.data import folders
from ptbench.data.source import Source, load
from ptbench.errors import BadInput
from ptbench.training import memory

CLASSES = ["cat", "dog", "été 2"]


def by_class(arrays, grey=False):
    ordered = {}
    for part in ("train", "test"):
        order = np.argsort(arrays[f"y_{part}"], kind="stable")
        ordered |= {f"x_{part}": arrays[f"x_{part}"][order, ..., 0 if grey else slice(3)]}
        ordered |= {f"y_{part}": arrays[f"y_{part}"][order]}
    return ordered


def write_folders(arrays, name="photos", write=lambda image, path: image.save(path)):
    for part in ("train", "test"):
        for index, (pixels, label) in enumerate(zip(arrays[f"x_{part}"], arrays[f"y_{part}"], strict=True)):
            (folder := Path("data", name, part, CLASSES[label])).mkdir(parents=True, exist_ok=True)
            write(Image.fromarray(pixels), folder / f"{index:03}.png")


def fingerprint(name):
    load.cache_clear()
    return load(Source(folder=Path("data"), name=name)).fingerprint


def turned(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown turned clockwise
    image.rotate(90, expand=True).save(path, exif=exif)


WAYS_TO_SAVE = {
    "plain": lambda image, path: image.save(path),
    "alpha": lambda image, path: image.convert("RGBA").save(path),
    "capitals": lambda image, path: image.save(path.with_suffix(".BMP")),
    "misnamed": lambda image, path: image.save(path.with_suffix(".jpg"), "TIFF"),
    "turned": turned,
}
WAYS_TO_SAVE_GREY = {
    "as colour": lambda image, path: image.convert("RGB").save(path),
    "palette": lambda image, path: image.save(path.with_suffix(".gif")),
    "16 bits": lambda image, path: Image.fromarray(np.asarray(image).astype(np.uint16) * 257).save(path),
}


@pytest.mark.parametrize(
    ("way", "grey"), [(way, False) for way in WAYS_TO_SAVE] + [(way, True) for way in WAYS_TO_SAVE | WAYS_TO_SAVE_GREY]
)
def test_folders_are_the_same_data_as_their_arrays(project, way, grey):
    arrays = by_class({k: v[:, :5] if k[0] == "x" else v for k, v in pictures(train=9, test=6).items()}, grey)
    save(project, arrays)
    write_folders(arrays, write=(WAYS_TO_SAVE | WAYS_TO_SAVE_GREY)[way])
    for litter in (".DS_Store", "README.txt", "cat/._000.png", "cat/Thumbs.db", ".ipynb_checkpoints/000.png"):
        (path := Path("data/photos/train", litter)).parent.mkdir(exist_ok=True)
        path.write_text("not an image")
    assert fingerprint("photos") == fingerprint("toy")


def test_grey_images_among_colour_ones_become_colour_and_a_class_may_lack_test_images(project):
    arrays = by_class(pictures(train=9, test=6))
    arrays["x_train"][0] = arrays["x_test"][:] = 7
    arrays |= {name: arrays[name][2:] for name in ("x_test", "y_test")}
    save(project, arrays)
    write_folders(arrays, write=lambda image, path: (image.convert("L") if np.ptp(image) == 0 else image).save(path))
    assert fingerprint("photos") == fingerprint("toy")


def test_a_drawing_on_nothing_is_put_on_white(tmp_path):
    Image.fromarray(np.array([[[0, 0], [0, 255]]], np.uint8)).save(tmp_path / "a.png")
    assert folders._decode(tmp_path / "a.png").tolist() == [[[255], [0]]]


def test_images_are_decoded_once_and_again_after_a_change(project, monkeypatch):
    write_folders(by_class(pictures(train=9, test=6)))
    before = fingerprint("photos")
    with monkeypatch.context() as patch:
        patch.delattr(folders, "_decode_all")
        assert fingerprint("photos") == before
    Path("data/photos/.ptbench-train.npz").write_bytes(b"PK\x03\x04")
    assert fingerprint("photos") == before
    Image.new("RGB", (8, 8)).save("data/photos/train/cat/000.png")
    assert fingerprint("photos") != before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda at: Image.new("L", (9, 8)).save(at / "train/dog/x.png"), "x.png has 9 x 8 pixels"),
        (lambda at: (at / "test/dog/x.png").write_text("<html>"), "x.png cannot be read as an image"),
        (lambda at: (at / "test/dog").rename(at / "test/dogs"), "unknown class 'dogs' (did you mean 'dog'?)"),
        (lambda at: (at / "test/dog/x.HEIC").write_text("a photo"), "x.HEIC cannot be read as an image"),
        (lambda at: Image.new("I;16", (8, 8), 4000).save(at / "train/dog/x.png"), "more than 8 bits"),
        (lambda at: (at / "train/bird").mkdir(), "bird has no images"),
        (lambda at: (at / "test").rename(at / "val"), "test has no images"),
        (lambda at: (at / "train").rename(at / "training"), "fewer than two folders"),
        (lambda at: (at / "test/cat/000.png").rename(at / "test/x.png"), "x.png is in no class's folder"),
    ],
)
def test_wrong_folders_are_named(project, change, words):
    write_folders(by_class(pictures(train=18, test=6)))
    change(Path("data/photos"))
    result = project.write().cli("run", "suite.toml", "--set", "datasets=photos")
    assert (result.exit_code, words in result.output) == (2, True), result.output


def test_validation_needs_no_test_folder_and_folders_take_the_place_of_digits(project):
    write_folders(by_class(pictures(train=30, test=0)), "digits")
    assert len(load(Source(folder=Path("data"), name="digits", evaluate_on="validation")).train) == 27


@pytest.mark.parametrize(("shape", "classes"), [((5, 9), 2), ((3, 3, 2), 300), ((70, 70, 3), 3)])
def test_any_size_and_any_number_of_classes_trains(project, shape, classes):
    random, count = np.random.default_rng(0), max(classes, 20)
    images, labels = random.integers(256, size=(count, *shape)), np.arange(count, dtype=float) % classes
    save(project, {"x_train": images, "y_train": labels, "x_test": images[:19], "y_test": labels[-19:]})
    project.write(PRUNE_TUNE + "epochs = 3").train()
    assert [row["status"] for row in project.lines()] == ["ok"]
    assert (19, classes) in {np.load(path).shape for path in project.stored("*.npy")}


def write_headers(count):
    """An .npz that claims so many images of 224 x 224, and has no pixels that could be read."""
    with zipfile.ZipFile("data/toy.npz", "w") as archive:
        for part, images in {"train": count, "test": 10}.items():
            with archive.open(f"x_{part}.npy", "w") as file:
                header = {"descr": "|u1", "fortran_order": False, "shape": (images, 224, 224, 3)}
                np.lib.format.write_array_header_1_0(file, header)


def test_data_too_large_for_the_machine_is_refused_unread(project):
    write_headers(100_000_000)
    result = project.write().cli("run", "suite.toml", "--device", "cpu")
    assert (result.exit_code, "toy is too large: training on it needs 46.3 TB" in result.output) == (2, True)


def test_so_is_data_too_large_for_a_gpu_unless_a_subset_fits(project, monkeypatch):
    write_headers(100_000)
    monkeypatch.setattr(memory, "host_bytes", lambda: 10**12)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: SimpleNamespace(total_memory=16 * 10**9))
    gpu = (torch.device("cuda:0"),)
    with pytest.raises(BadInput, match=r"needs 31.2 GB .* cuda:0 has 16.0 GB"):
        memory.workers_that_fit({Source(folder=Path("data"), name="toy")}, gpu)
    assert memory.workers_that_fit({Source(folder=Path("data"), name="toy", train_size=10_000)}, gpu) > 1


def test_less_memory_means_fewer_workers_and_the_same_threads(project, monkeypatch):
    monkeypatch.setattr("ptbench.training.placement._cores", lambda: 8)
    roomy = project.write(SINGLE, top="seeds = 8").experiment(device=CPU).placement
    read, padded = 231 * 8 * 8 * 3, 100 * 16 * 16 * 3
    monkeypatch.setattr(memory, "host_bytes", lambda: read + 3 * (read + padded))
    tight = project.experiment().placement
    assert [(each.workers, each.threads) for each in (roomy, tight)] == [(8, 1), (3, 1)]
