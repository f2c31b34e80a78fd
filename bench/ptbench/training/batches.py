"""Data that stays on the device as uint8, with shuffling and augmentation as batched tensor operations."""

import torch
from torch import Tensor

from ptbench.data.source import Dataset
from ptbench.describe.run import Run

PAD = 4
NO_LABEL = -100  # which cross_entropy leaves out of its mean


class DeviceData:
    def __init__(self, dataset: Dataset, device: torch.device) -> None:
        self.device, pixels = device, torch.from_numpy(dataset.train.pixels)
        _, height, width, channels = pixels.shape
        mean, deviation = channel_statistics(pixels)
        # Spelt out for every pixel, these broadcast over the batch alone, which vectorises better on a CPU.
        self.mean = mean.expand(height, width, channels).contiguous().to(device)
        self.deviation = deviation.expand(height, width, channels).contiguous().to(device)
        self.padded = torch.nn.functional.pad(pixels.to(device), (0, 0, PAD, PAD, PAD, PAD))
        self.labels = torch.from_numpy(dataset.train.labels).to(device)
        # Where a crop's pixels lie, counted from its first: as they are, and flipped.
        crop = torch.arange(height)[:, None] * (width + 2 * PAD) + torch.arange(width)
        self.crops = torch.stack([crop, crop.flip(1)]).to(device)

    def normalise(self, pixels: Tensor) -> Tensor:
        """From uint8 N x H x W x C to a network's input, which is channels-last without a copy."""
        return (pixels - self.mean).div_(self.deviation).permute(0, 3, 1, 2)

    def locate(self, draws: Tensor) -> Tensor:
        """From `draw_epoch` to passes x (first pixel, flip, label) x batch: all that can be done once for an epoch."""
        index, top, left, flip = draws.to(self.device).unbind(1)
        _, height, width, _ = self.padded.shape
        first = (index % len(self.labels) * height + top) * width + left
        return torch.stack([first, flip, self.labels[index].masked_fill_(index < 0, NO_LABEL)], dim=1)

    def batch(self, located: Tensor) -> tuple[Tensor, Tensor]:
        """The inputs and labels for one pass's part of `locate`: picked, cropped and flipped in one gather."""
        first, flip, labels = located
        places = self.crops.index_select(0, flip).add_(first[:, None, None])
        pixels = self.padded.flatten(0, 2).index_select(0, places.flatten())
        return self.normalise(pixels.view(*places.shape, -1)), labels


def draw_epoch(run: Run, epoch: int) -> Tensor:
    """An epoch's random choices, passes x (image, top, left, flip) x batch. Drawn on the CPU, alike for all devices.

    A full batch's passes are filled to one size with a repeated image each, at most. Its index counts from the end.
    """
    generator = torch.Generator().manual_seed(run.seed_for("batches", epoch))
    index = torch.randperm(run.images, generator=generator)[: run.images_per_epoch]
    if run.images < run.data.images:
        bag = torch.randperm(run.data.images, generator=torch.Generator().manual_seed(run.seed_for("bag")))
        if run.twin == 2:
            bag[0] = bag[-1]  # an image that the first twin never sees, in the place of one that it does
        index = bag[index]
    if run.passes_per_step > 1:
        filling = index[: run.passes_per_step * run.images_per_pass - len(index)] - run.data.images
        index = torch.cat([index, filling]).view(-1, run.passes_per_step).T.flatten()
    if run.augment:
        top, left, flip = (torch.randint(n, index.shape, generator=generator) for n in (2 * PAD + 1, 2 * PAD + 1, 2))
    else:
        top, left, flip = (torch.full_like(index, value) for value in (PAD, PAD, 0))
    return torch.stack([choice.view(-1, run.images_per_pass) for choice in (index, top, left, flip)], dim=1)


def channel_statistics(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Mean and deviation from each channel's histogram, which needs no floating-point copy of the images."""
    counts = torch.stack([channel.flatten().bincount(minlength=256) for channel in pixels.unbind(-1)]).double()
    shares, values = counts / counts.sum(1, keepdim=True), torch.arange(256.0, dtype=torch.float64)
    mean = (shares * values).sum(1)
    deviation = (shares * (values - mean[:, None]) ** 2).sum(1).sqrt()
    return mean.float(), torch.where(deviation > 0, deviation, 1).float()
