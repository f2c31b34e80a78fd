import numpy as np
import torch

from helpers import CPU, base_run, toy_dataset
from ptbench.training.batches import DeviceData, draw_epoch


def test_a_batch_is_the_padded_cropped_flipped_and_scaled_images(device):
    dataset = toy_dataset()
    pixels, draws, data = dataset.train.pixels, draw_epoch(base_run(), 0), DeviceData(dataset, device)
    inputs, labels = data.batch(data.locate(draws)[2])
    assert inputs.is_contiguous(memory_format=torch.channels_last)
    for (index, top, left, flip), got, label in zip(draws[2].T.tolist(), inputs.cpu(), labels, strict=True):
        crop = np.pad(pixels[index], ((4, 4), (4, 4), (0, 0)))[top : top + 8, left : left + 8]
        expected = ((crop[:, ::-1] if flip else crop) - pixels.mean((0, 1, 2))) / pixels.std((0, 1, 2))
        np.testing.assert_allclose(got.permute(1, 2, 0), expected, atol=1e-5)
        assert label == dataset.train.labels[index]


def test_without_augmentation_a_batch_is_the_images_themselves():
    dataset, draws = toy_dataset(), draw_epoch(base_run(augment=False), 0)
    data = DeviceData(dataset, CPU)
    inputs, _ = data.batch(data.locate(draws)[0])
    assert torch.equal(inputs, data.normalise(torch.from_numpy(dataset.train.pixels)[draws[0, 0]]))


def test_an_epoch_repeats_no_image_drops_the_partial_batch_and_uses_every_shift():
    index, top, left, flip = draw_epoch(base_run(), 0).unbind(1)
    assert index.shape == (6, 16)
    assert len(index.unique()) == 96
    assert top.unique().tolist() == left.unique().tolist() == list(range(9))
    assert flip.unique().tolist() == [0, 1]


def test_batches_change_with_epoch_member_and_seed_and_with_nothing_else():
    first = draw_epoch(base_run(), 0)
    assert torch.equal(first, draw_epoch(base_run(optimizer="adam", epochs=3), 0))
    for other in (draw_epoch(base_run(), 1), draw_epoch(base_run(member=1), 0), draw_epoch(base_run(seed=1), 0)):
        assert not torch.equal(first, other)


def test_a_constant_channel_scales_to_zero():
    dataset = toy_dataset()
    dataset.train.pixels[..., 1] = 7
    assert not DeviceData(dataset, CPU).normalise(torch.from_numpy(dataset.train.pixels))[:, 1].any()
