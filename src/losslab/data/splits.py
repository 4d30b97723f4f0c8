"""Stratified splits. They follow from `data.split_seed` alone, never from `seed`."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from losslab.errors import LosslabError


@dataclass(frozen=True)
class Splitter:
    """A size is a count of samples, or below 1 a share of them."""

    val_size: float = 0
    test_size: float = 0
    train_size: float | None = None
    split_seed: int = 0

    def __call__(self, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The training, validation and test rows, each in the source's order."""
        order = _stratified_order(y.numpy(), self.split_seed)
        test, val = _count(self.test_size, len(y)), _count(self.val_size, len(y))
        left, classes = len(y) - test - val, len(y.unique())
        if left < classes:
            raise LosslabError(
                f"{val:,} validation and {test:,} test samples out of {len(y):,} leave too few to train "
                f"{classes} classes on. Lower data.val_size{' or data.test_size' if test else ''}."
            )
        train = left if self.train_size is None else _count(self.train_size, left)
        if not classes <= train <= left:
            raise LosslabError(f"data.train_size must come to between {classes} and {left:,} samples.")
        rows = order[-train:], order[test : test + val], order[:test]
        return tuple(torch.from_numpy(np.sort(part)) for part in rows)  # type: ignore[return-value]


def _count(size: float, total: int) -> int:
    return max(1, round(size * total)) if 0 < size < 1 else int(size)


def _stratified_order(y: np.ndarray, seed: int) -> np.ndarray:
    """A random order in which every stretch holds the classes in proportion."""
    shuffled = np.random.RandomState(seed).permutation(len(y))  # RandomState is frozen across versions
    counts = np.bincount(y)
    position = np.empty(len(y))
    # Spread each class evenly over [0, 1], but put one of each at the end, where training takes from.
    spreads = [np.append((np.arange(n - 1) + 0.5) / n, np.inf) for n in counts if n]
    position[np.argsort(y[shuffled], kind="stable")] = np.concatenate(spreads)
    return shuffled[np.argsort(position, kind="stable")]
