"""The three LeNets of the prune-and-tune paper."""

from torch import nn

SMALLEST_IMAGE = 16


class LeNet(nn.Sequential):
    def __init__(self, width: int, num_classes: int, in_chans: int, img_size: tuple[int, int]) -> None:
        if min(img_size) < SMALLEST_IMAGE:
            raise ValueError(f"a LeNet needs images of {SMALLEST_IMAGE} pixels a side or more; use a wrn_D_K")
        rows, columns = (((side - 4) // 2 - 4) // 2 for side in img_size)
        # Pooling before ReLU gives the same function as after it, with a quarter of the ReLUs.
        super().__init__(
            *(nn.Conv2d(in_chans, width, 5), nn.MaxPool2d(2), nn.ReLU()),
            *(nn.Conv2d(width, 2 * width, 5), nn.MaxPool2d(2), nn.ReLU()),
            nn.Flatten(),
            *(nn.Linear(2 * width * rows * columns, 16 * width), nn.ReLU()),
            *(nn.Linear(16 * width, 8 * width), nn.ReLU()),
            nn.Linear(8 * width, num_classes),
        )

    def get_classifier(self) -> nn.Module:
        return self[-1]
