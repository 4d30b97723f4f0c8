"""Small sets for lessons. Their features stay raw, so results can be checked by hand."""

import numpy as np
import torch

from losslab.data.columns import Column, Columns
from losslab.data.dataset import Dataset, checksum, take
from losslab.data.splits import Splitter
from losslab.errors import LosslabError


def listed(split: Splitter, columns: list[str], x: list[list[float]], y: list[int]) -> Dataset:
    if len(x) != len(y) or {len(row) for row in x} != {len(columns)} or len(set(y)) < 2:
        raise LosslabError(
            "data.x needs a row for each label in data.y and a number for each name in data.columns, "
            "and data.y needs two classes or more."
        )
    classes, labels = torch.tensor(y).unique(return_inverse=True)
    features = torch.tensor(x, dtype=torch.float32)
    train, val, test = (take(features, labels, rows) for rows in split(labels))
    encoder = Columns([Column(name) for name in columns], layout=[*columns, "label"])
    return Dataset(train, val, test, [str(c) for c in classes.tolist()], encoder, checksum(features, labels))


def generated(split: Splitter, name: str, samples: int, noise: float, positives: float = 0.5) -> Dataset:
    random = np.random.RandomState(0)
    y = np.diff(np.floor(positives * np.arange(samples + 1))).astype(int)  # evenly spread
    if name == "xor":
        side = random.choice([-1, 1], samples)
        centres = np.stack([side, side * (1 - 2 * y)], 1)
    elif name == "rings":
        centres = _on_circle(random.uniform(0, 1, samples), radius=0.6 + 0.9 * y)
    else:  # three_modes: six clouds around a circle, the classes taking turns
        centres = _on_circle((2 * random.randint(3, size=samples) + y) / 6, radius=1.5)
    x = centres + noise * random.standard_normal((samples, 2))
    return listed(split, ["x1", "x2"], x.tolist(), y.tolist())


def _on_circle(turns: np.ndarray, radius: np.ndarray | float) -> np.ndarray:
    return np.stack([radius * np.cos(2 * np.pi * turns), radius * np.sin(2 * np.pi * turns)], 1)
