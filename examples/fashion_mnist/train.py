#!/usr/bin/env python3
"""Train the demo's perceptron on Fashion-MNIST, quantize it, and write the files in data/.

Needs NumPy and the data set: apt-get install python3-numpy dataset-fashion-mnist
"""

import argparse
import gzip
import struct
import zlib
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

WIDTHS = (784, 128, 64, 10)
EPOCHS = 20
BATCH = 100
CALIBRATION_IMAGES = 5000
DEMO_IMAGES = 500

# Pixels are bytes already. Standardizing them is just a matter of this scale and zero point.
PIXEL_SCALE = 1 / 90
PIXEL_ZERO_POINT = 73


@dataclass
class Layer:
    weights: Floats  # inputs x outputs
    bias: Floats


def read_split(folder: Path, name: str) -> tuple[Bytes, Bytes]:
    def read(kind: str, header_bytes: int) -> Bytes:
        with gzip.open(folder / f"{name}-{kind}-ubyte.gz") as file:
            return np.frombuffer(file.read(), np.uint8, offset=header_bytes)

    return read("images-idx3", 16).reshape(-1, WIDTHS[0]), read("labels-idx1", 8)


def forward(layers: list[Layer], pixels: Bytes) -> list[Floats]:
    """Return each layer's input, then the scores of the classes."""
    values = [(pixels.astype(np.float32) - PIXEL_ZERO_POINT) * np.float32(PIXEL_SCALE)]
    for layer in layers:
        output = values[-1] @ layer.weights + layer.bias
        values.append(output if layer is layers[-1] else np.maximum(output, 0))
    return values


def train(pixels: Bytes, labels: Bytes) -> list[Layer]:
    """Minimize cross-entropy by stochastic gradient descent with a falling rate."""
    random = np.random.default_rng(0)
    layers = [
        Layer(random.normal(0, (2 / k) ** 0.5, (k, n)).astype(np.float32), np.zeros(n, np.float32))
        for k, n in pairwise(WIDTHS)
    ]
    for epoch in range(EPOCHS):
        rate = 0.1 * (1 - epoch / EPOCHS)
        for batch in random.permutation(len(pixels)).reshape(-1, BATCH):
            *inputs, scores = forward(layers, pixels[batch])
            gradient = np.exp(scores - scores.max(axis=1, keepdims=True))
            gradient /= gradient.sum(axis=1, keepdims=True)
            gradient[np.arange(BATCH), labels[batch]] -= 1
            for layer, x in zip(reversed(layers), reversed(inputs), strict=True):
                step = gradient * (rate / BATCH)
                gradient = (gradient @ layer.weights.T) * (x > 0)
                layer.weights -= x.T @ step
                layer.bias -= step.sum(axis=0)
    return layers


def quantize(layers: list[Layer], calibration: Bytes) -> bytes:
    """Return the contents of model.bin, as files.cc reads them."""
    hidden = forward(layers, calibration)[1:-1]
    inputs = [(PIXEL_SCALE, PIXEL_ZERO_POINT)] + [(x.max() / 255, 0) for x in hidden]
    parts = [struct.pack("<i", len(layers))]
    for layer, (input_scale, input_zero_point) in zip(layers, inputs, strict=True):
        scales = (np.abs(layer.weights).max(axis=0) / 127).astype(np.float32)
        parts += [
            struct.pack("<iifi", *layer.weights.shape, input_scale, input_zero_point),
            np.rint(layer.weights / scales).astype(np.int8).tobytes(),
            scales.tobytes(),
            layer.bias.tobytes(),
            layer.weights.tobytes(),
        ]
    return b"".join(parts)


def write(path: Path, contents: bytes) -> None:
    path.write_bytes(struct.pack("<I", zlib.adler32(contents)) + contents)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "data")
    args = parser.parse_args()
    try:
        train_pixels, train_labels = read_split(args.dataset, "train")
        pixels, labels = read_split(args.dataset, "t10k")
    except (OSError, EOFError) as error:
        parser.error(f"cannot read the data set: {error}")

    layers = train(train_pixels, train_labels)
    accuracy = np.mean(forward(layers, pixels)[-1].argmax(axis=1) == labels)
    print(f"float accuracy on all {len(labels)} test images: {accuracy:.2%}")

    args.output.mkdir(parents=True, exist_ok=True)
    write(args.output / "model.bin", quantize(layers, train_pixels[:CALIBRATION_IMAGES]))
    sizes = struct.pack("<ii", DEMO_IMAGES, WIDTHS[0])
    images = pixels[:DEMO_IMAGES].tobytes() + labels[:DEMO_IMAGES].tobytes()
    write(args.output / "images.bin", sizes + images)


if __name__ == "__main__":
    main()
