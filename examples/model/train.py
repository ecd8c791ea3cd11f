#!/usr/bin/env python3
"""Makes the embedded model: trains a small convolutional network to name the shape in a picture.

It draws its own training pictures, and writes shapes.onnx and sample.npy beside itself.
"""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

Floats = NDArray[np.floating[Any]]

SIDE = 32
STEPS = 900
BATCH = 32

# Which points are inside each shape, when it is centred and has a radius of 1.
SHAPES: dict[str, Callable[[Floats, Floats], NDArray[np.bool_]]] = {
    "circle": lambda x, y: np.hypot(x, y) < 1,
    "square": lambda x, y: np.maximum(abs(x), abs(y)) < 0.8,
    "triangle": lambda x, y: (y < 0.7) & (abs(x) < (y + 1) * 0.55),
    "cross": lambda x, y: (np.minimum(abs(x), abs(y)) < 0.3) & (np.maximum(abs(x), abs(y)) < 1),
}


def draw(shape: str, random: np.random.Generator) -> Floats:
    """An RGB picture of the shape, of random size, place, tilt and colours, with some noise."""
    radius = random.uniform(7, 12)
    rows, columns = np.mgrid[:SIDE, :SIDE] - random.uniform(radius, SIDE - radius, (2, 1, 1))
    tilt = random.uniform(-0.3, 0.3)
    x = (columns * np.cos(tilt) - rows * np.sin(tilt)) / radius
    y = (columns * np.sin(tilt) + rows * np.cos(tilt)) / radius
    background = random.uniform(0, 0.35, (3, 1, 1))
    colour = random.uniform(0.45, 1, (3, 1, 1))
    picture = np.where(SHAPES[shape](x, y), colour, background)
    noisy: Floats = np.clip(picture + random.normal(0, 0.03, picture.shape), 0, 1)
    return noisy.astype(np.float32)


def examples(count: int, random: np.random.Generator) -> tuple[Any, Any]:
    """New pictures, and the numbers of their shapes."""
    labels = random.integers(len(SHAPES), size=count)
    pictures = np.stack([draw(list(SHAPES)[label], random) for label in labels])
    return torch.from_numpy(pictures), torch.from_numpy(labels)


def train(random: np.random.Generator) -> Any:
    """A trained network, from pictures to logits."""
    layers = []
    for inputs, outputs in ((3, 16), (16, 16), (16, 32)):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    network = nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * (SIDE // 8) ** 2, len(SHAPES)))
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=STEPS)
    for _ in range(STEPS):
        pictures, labels = examples(BATCH, random)
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(pictures), labels).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def main() -> None:
    """Trains, reports the accuracy on unseen pictures, and writes the files."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    random = np.random.default_rng(0)
    network = train(random)
    pictures, labels = examples(2000, random)
    accuracy = (network(pictures).argmax(1) == labels).float().mean()
    print(f"accuracy on {len(labels)} unseen pictures: {accuracy:.1%}")

    folder = Path(__file__).parent
    sample = draw("triangle", random)[np.newaxis]
    np.save(folder / "sample.npy", sample)
    (folder / "classes.txt").write_text("".join(f"{shape}\n" for shape in SHAPES))
    torch.onnx.export(
        nn.Sequential(*network, nn.Softmax(1)).eval(),
        (torch.from_numpy(sample),),
        folder / "shapes.onnx",
        input_names=["image"],
        output_names=["probabilities"],
        dynamic_axes={"image": {0: "batch"}, "probabilities": {0: "batch"}},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
