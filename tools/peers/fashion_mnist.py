"""The fashion_mnist example in PyTorch, to compare accuracy and time: fashion_mnist.py mlp|cnn"""

import gzip
import sys
import time
from pathlib import Path

import torch
from torch import Tensor, nn

FOLDER = Path("/usr/share/datasets/fashion-mnist")
BATCH = 128


def read(part: str) -> tuple[Tensor, Tensor]:
    def items(name: str, header: int) -> Tensor:
        data = bytearray(gzip.decompress((FOLDER / f"{part}-{name}-ubyte.gz").read_bytes()))
        return torch.frombuffer(data, dtype=torch.uint8, offset=header)

    return items("images-idx3", 16).view(-1, 1, 28, 28) / 255, items("labels-idx1", 8).long()


def mlp() -> nn.Module:
    hidden = nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 128), nn.ReLU()
    return nn.Sequential(nn.Flatten(), *hidden, nn.Linear(128, 10))


def cnn() -> nn.Module:
    first = nn.Conv2d(1, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)
    second = nn.Conv2d(32, 64, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)
    head = nn.Flatten(), nn.Linear(3136, 128), nn.ReLU(), nn.Linear(128, 10)
    return nn.Sequential(*first, *second, *head).to(memory_format=torch.channels_last)


def train(model: nn.Module, epochs: int) -> None:
    (images, labels), (test_images, test_labels) = read("train"), read("t10k")
    adam = torch.optim.Adam(model.parameters(), lr=2e-3, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(adam, 1, 0, epochs * len(labels.split(BATCH)))
    start = time.perf_counter()
    for _ in range(epochs):
        for rows in torch.randperm(len(labels)).split(BATCH):
            adam.zero_grad()
            nn.functional.cross_entropy(model(images[rows]), labels[rows]).backward()
            adam.step()
            schedule.step()
    print(f"training: {time.perf_counter() - start:.1f} s")
    with torch.no_grad():
        guesses = torch.cat([model(batch).argmax(1) for batch in test_images.split(BATCH)])
    print(f"test accuracy: {(guesses == test_labels).float().mean():.4f}")


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    network, epochs = {"mlp": (mlp, 8), "cnn": (cnn, 3)}[sys.argv[1]]
    train(network(), epochs)
