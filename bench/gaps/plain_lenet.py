"""Table 1's single LeNet-L as a textbook float32 loop that shares no code with ptbench, for a second opinion.

python bench/gaps/plain_lenet.py data/cifar100.npz [DROPOUT]

Here dropout comes after the pooling, while ptbench puts it directly after the convolution.
"""

import sys

import numpy as np
import torch
from torch import nn


def main(path: str, dropout: str = "0") -> None:
    torch.manual_seed(0)
    arrays = np.load(path)
    train, test = (torch.tensor(arrays[name]).permute(0, 3, 1, 2) / 255 for name in ("x_train", "x_test"))
    train_labels, test_labels = (torch.tensor(arrays[name]).long() for name in ("y_train", "y_test"))
    deviation, mean = torch.std_mean(train, (0, 2, 3), keepdim=True)
    train, test = (train - mean) / deviation, (test - mean) / deviation
    drop = nn.Dropout(float(dropout))
    network = nn.Sequential(
        *(nn.Conv2d(3, 64, 5), nn.ReLU(), nn.MaxPool2d(2), drop),
        *(nn.Conv2d(64, 128, 5), nn.ReLU(), nn.MaxPool2d(2), drop),
        *(nn.Flatten(), nn.Linear(3200, 1024), nn.ReLU(), drop, nn.Linear(1024, 512), nn.ReLU(), drop),
        nn.Linear(512, int(train_labels.max()) + 1),
    )
    optimizer = torch.optim.Adam(network.parameters(), 0.001)
    for _ in range(16):
        for batch in torch.randperm(len(train)).split(128):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(train[batch]), train_labels[batch]).backward()
            optimizer.step()
    network.eval()
    with torch.no_grad():
        logits = torch.cat([network(images) for images in test.split(500)])
    accuracy = 100 * (logits.argmax(1) == test_labels).float().mean()
    print(f"accuracy {accuracy:.2f}, NLL {nn.functional.cross_entropy(logits, test_labels):.3f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
