"""Wrong labels, on purpose. Only training samples get them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from losslab.data.dataset import Dataset
from losslab.errors import LosslabError, suggest

Flips = Sequence[Sequence[str | int]]  # pairs of classes, from and to


def with_label_noise(data: Dataset, share: float, flips: Flips | None, seed: int) -> Dataset:
    """Give a share of the samples any wrong class; or with `flips`, of each listed class its target."""
    random, classes, y = np.random.RandomState(seed), len(data.classes), data.train.y.numpy().copy()
    if flips:
        transition = np.eye(classes)
        for source, targets in _targets(flips, data.classes).items():
            own = np.flatnonzero(data.train.y.numpy() == source)
            chosen = random.permutation(own)[: round(share * len(own))]
            y[chosen] = np.resize(targets, len(chosen))
            transition[source, source], transition[source, targets] = 1 - share, share / len(targets)
    else:
        chosen = random.permutation(len(y))[: round(share * len(y))]
        y[chosen] = (y[chosen] + random.randint(1, classes, len(chosen))) % classes
        transition = np.where(np.eye(classes), 1 - share, share / (classes - 1))
    noisy = replace(data.train, y=torch.from_numpy(y))
    return replace(data, train=noisy, true_labels=data.train.y, transition=transition)


def _targets(flips: Flips, classes: list[str]) -> dict[int, list[int]]:
    """In the order of the classes, so that the order of the pairs does not matter."""
    for name in (str(name) for pair in flips for name in pair):
        if name not in classes:
            raise LosslabError(f"data.label_flips: there is no class '{name}'. {suggest(name, classes)}")
    targets: dict[int, list[int]] = {}
    for source, target in sorted({tuple(classes.index(str(name)) for name in pair) for pair in flips}):
        if source == target:
            raise LosslabError(f"data.label_flips: class '{classes[source]}' cannot flip to itself.")
        targets.setdefault(source, []).append(target)
    return targets
