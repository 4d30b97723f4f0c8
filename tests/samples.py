"""Files as users bring them, made here."""

import csv
import gzip
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw

from losslab.data.image_sets import BUNDLED

HEADER = ["length", "mass", "colour", "wild", "kind"]
SEVEN = [(0.2, 0.1), (0.8, 0.1), (0.42, 0.9)]


def animals(count=90):
    random = np.random.RandomState(0)
    return [
        [
            f"{random.normal(3 * (i % 3), 0.6):.2f}",
            f"{random.uniform(1000, 9000):.1f}",
            random.choice(["red", "dark green", "Blå"]),
            random.choice(["true", "false"]),
            ["cat", "dog", "emu"][i % 3],
        ]
        for i in range(count)
    ]


def save(path, table, encoding="utf-8", **dialect):
    with Path(path).open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows(table)
    return Path(path).resolve()


def assert_same(a, b):
    assert a.classes == b.classes
    for name in ("train", "val", "test"):
        assert torch.equal(getattr(a, name).x, getattr(b, name).x) and torch.equal(
            getattr(a, name).y, getattr(b, name).y
        )


def mnist_test_set():
    images, labels = (
        gzip.decompress((BUNDLED / f"t10k-{n}-ubyte.gz").read_bytes()) for n in ("images-idx3", "labels-idx1")
    )
    return np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28), np.frombuffer(
        labels, np.uint8, offset=8
    )


def seven(mode="RGB", paper="white", ink="black", frame=(200, 200), size=140, at=(30, 30), pen=14):
    picture = Image.new(mode, frame, paper)
    ImageDraw.Draw(picture).line([(at[0] + x * size, at[1] + y * size) for x, y in SEVEN], ink, pen, "curve")
    return picture


def photographed(picture):
    """Under uneven light, with sensor noise."""
    light = np.linspace(0.45, 0.95, picture.width)[None, :, None]
    noise = np.random.RandomState(0).normal(0, 4, (picture.height, picture.width, 3))
    return Image.fromarray((np.asarray(picture) * light + noise).clip(0, 255).astype(np.uint8))
