import hashlib
import pickle
import socket
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from torchvision.datasets import CIFAR10

from helpers import pictures
from ptbench.data import cifar
from ptbench.data.arrays import Images
from ptbench.data.source import Source, load
from ptbench.errors import BadInput, DataUnavailable

GOOD = pictures()


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.floats(0, 1))
def test_a_split_is_a_stratified_partition(class_sizes, share):
    labels = np.repeat(np.arange(len(class_sizes)), class_sizes)
    count = round(share * len(labels))
    chosen, rest = Images(np.arange(len(labels), dtype=np.uint8).reshape(-1, 1, 1, 1), labels).split(count)
    assert len(chosen) == count
    assert sorted([*chosen.pixels.flat, *rest.pixels.flat]) == list(range(len(labels)))
    expected = np.array(class_sizes) * count / len(labels)
    assert np.abs(np.bincount(chosen.labels, minlength=len(class_sizes)) - expected).max() <= len(class_sizes) / 2


def test_validation_images_are_fixed_and_never_trained_on(project):
    whole, small = (
        load(Source(folder=project.folder / "data", name="toy", evaluate_on="validation", train_size=size))
        for size in (None, 30)
    )
    assert whole.scored.fingerprint == small.scored.fingerprint
    assert np.bincount(small.train.labels).tolist() == [10, 10, 10]
    assert not {image.tobytes() for image in whole.train.pixels} & {image.tobytes() for image in whole.scored.pixels}


def test_digits_need_no_folder_and_their_split_is_pinned(tmp_path):
    digits = load(Source(folder=tmp_path / "absent", name="digits"))
    assert (digits.train.pixels.shape, len(digits.scored), digits.classes) == ((1297, 8, 8, 1), 500, 10)
    assert digits.fingerprint == "ee5e4600e7cd648f-36a0d5a1ca296e75"


def test_the_way_arrays_were_saved_does_not_change_the_data(project):
    resaved = {"x_train": np.asfortranarray(GOOD["x_train"]), "y_train": GOOD["y_train"].astype(np.uint8)[:, None]}
    np.savez_compressed(project.folder / "data" / "copy.npz", **GOOD | resaved)
    assert len({load(Source(folder=project.folder / "data", name=name)).fingerprint for name in ("toy", "copy")}) == 1


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"x_train": GOOD["x_train"]}, "y_train"),
        (GOOD | {"x_train": GOOD["x_train"] / 255}, "x_train is float64"),
        (GOOD | {"x_train": GOOD["x_train"].transpose(0, 3, 1, 2)}, "N x H x W x C"),
        (GOOD | {"x_test": GOOD["x_test"][:, :4]}, "must be alike"),
        (GOOD | {"x_test": GOOD["x_test"][..., :1]}, "must be alike"),
        (GOOD | {"y_train": GOOD["y_train"][:-1]}, "100 whole numbers"),
        (GOOD | {"y_train": GOOD["y_train"] - 1}, "label -1"),
        (GOOD | {"y_test": GOOD["y_test"] + 1}, "allowed: 0 to 2"),
        (GOOD | {"y_train": GOOD["y_train"].astype(object)}, "damaged"),
    ],
)
def test_wrong_arrays_are_named(project, arrays, words):
    np.savez(project.folder / "data" / "toy.npz", **arrays)
    result = project.write().cli("run", "suite.toml")
    assert result.exit_code == 2
    assert "toy.npz" in result.output
    assert words in result.output


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:999] + bytes(99) + b[1098:], lambda b: b"<html>"]
)
def test_a_damaged_file_is_named_and_left_alone(project, damage):
    path = project.folder / "data" / "toy.npz"
    path.write_bytes(content := damage(path.read_bytes()))
    with pytest.raises(BadInput, match=r"toy\.npz is damaged"):
        load(Source(folder=path.parent, name="toy"))
    assert path.read_bytes() == content


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A local server with a small archive in the official layout, which torchvision is told to expect."""
    served, arrays = tmp_path / "served", pictures(train=6, test=3, side=32)
    (served / CIFAR10.base_folder).mkdir(parents=True)

    def write(name, content):
        (served / CIFAR10.base_folder / name).write_bytes(pickle.dumps(content))
        return [name, hashlib.md5(pickle.dumps(content)).hexdigest()]

    for part in ("train", "test"):
        batch = {
            "data": arrays[f"x_{part}"].transpose(0, 3, 1, 2).reshape(-1, 3072),
            "labels": arrays[f"y_{part}"].tolist(),
        }
        monkeypatch.setattr(CIFAR10, f"{part}_list", [write(part, batch)])
    monkeypatch.setitem(CIFAR10.meta, "md5", write("batches.meta", {"label_names": list("abc")})[1])
    with tarfile.open(served / CIFAR10.filename, "w:gz") as archive:
        archive.add(served / CIFAR10.base_folder, CIFAR10.base_folder)
    monkeypatch.setattr(CIFAR10, "tgz_md5", hashlib.md5((served / CIFAR10.filename).read_bytes()).hexdigest())

    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=served)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(CIFAR10, "url", f"http://127.0.0.1:{server.server_port}/{CIFAR10.filename}")
        yield served, arrays
        server.shutdown()


@pytest.mark.parametrize("supplied", [None, CIFAR10.filename, CIFAR10.base_folder])
def test_cifar_comes_from_a_download_an_archive_or_its_folder(tmp_path, mirror, supplied):
    served, arrays = mirror
    (tmp_path / "data").mkdir()
    if supplied:
        (served / supplied).rename(tmp_path / "data" / supplied)
        (served / CIFAR10.filename).unlink(missing_ok=True)
    dataset = load(Source(folder=tmp_path / "data", name="cifar10"))
    assert np.array_equal(dataset.train.pixels, arrays["x_train"])
    assert np.array_equal(np.load(tmp_path / "data" / "cifar10.npz")["y_test"], arrays["y_test"])


def test_a_bad_download_leaves_nothing_behind_and_says_what_to_put_where(tmp_path, mirror):
    (mirror[0] / CIFAR10.filename).write_text("<html>Please sign in</html>")
    with pytest.raises(DataUnavailable) as raised:
        load(Source(folder=tmp_path / "data", name="cifar10"))
    assert f"save it as {tmp_path / 'data' / CIFAR10.filename}" in str(raised.value)
    assert not list((tmp_path / "data").glob("*.[gn]*z"))


def test_damaged_official_files_are_an_error_and_not_an_absence(tmp_path, mirror):
    served, _ = mirror
    (served / CIFAR10.filename).unlink()
    (served / CIFAR10.base_folder / "train").write_text("damaged")
    with pytest.raises(BadInput, match="cifar-10-batches-py is damaged") as raised:
        load(Source(folder=served, name="cifar10"))
    assert not isinstance(raised.value, DataUnavailable)


def test_a_server_that_never_answers_is_given_up(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(CIFAR10, "url", f"http://127.0.0.1:{silent.getsockname()[1]}/archive")
        monkeypatch.setattr(cifar, "ANSWER_SECONDS", 0.1)
        with pytest.raises(DataUnavailable, match="no answer"):
            load(Source(folder=tmp_path, name="cifar10"))
    assert socket.getdefaulttimeout() is None
