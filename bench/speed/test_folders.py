"""Reading folders of images, beside torchvision's ImageFolder, which a user would otherwise stack into an array."""

import numpy as np
import pytest
from PIL import Image
from torchvision.datasets import ImageFolder

from ptbench.data.folders import read_folder

SETS = {"20000-png-32": (20_000, 32, "png"), "2000-jpg-224": (2000, 224, "jpg")}

pytestmark = pytest.mark.benchmark(group="folders of images")


@pytest.fixture(scope="module", params=SETS)
def folder(request, tmp_path_factory):
    (count, side, ending), folder = SETS[request.param], tmp_path_factory.mktemp("images")
    for index, pixels in enumerate(np.random.default_rng(0).integers(256, size=(count, 16, 16, 3), dtype=np.uint8)):
        (of_class := folder / "train" / str(index % 10)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize((side, side)).save(of_class / f"{index}.{ending}")
    return folder


def test_image_folder(benchmark, folder):
    pixels = benchmark.pedantic(lambda: np.stack([image for image, _ in ImageFolder(folder / "train")]), rounds=3)
    assert np.array_equal(pixels, read_folder(folder, "train").pixels)


@pytest.mark.parametrize("reading", ["first", "later"])
def test_ptbench(reading, benchmark, folder):
    read_folder(folder, "train")
    forget = (folder / ".ptbench-train.npz").unlink if reading == "first" else None
    assert len(benchmark.pedantic(lambda: read_folder(folder, "train"), setup=forget, rounds=3)) > 0
