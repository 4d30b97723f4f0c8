"""Stratified splits. They follow from `data.split_seed` alone, never from `seed`."""

from dataclasses import dataclass, replace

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
    folds: int | None = None
    fold: int | None = None  # this one of the folds is the test split, unless `test_size` is 0

    def __call__(self, y: Tensor, groups: np.ndarray | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """The training, validation and test rows, each in the source's order. Rows with the same
        number in `groups` stay together."""
        if self.folds and self.fold is not None and self.test_size:
            return self._around_the_fold(y, groups)
        test, val = _count(self.test_size, len(y)), _count(self.val_size, len(y))
        left, classes = len(y) - test - val, len(y.unique())
        if left < classes:
            raise LosslabError(
                f"{val:,} validation and {test:,} test samples out of {len(y):,} leave too few to train "
                f"{classes} classes on. Lower data.val_size{' or data.test_size' if test else ''}."
            )
        if groups is None:
            order = _stratified_order(y.numpy(), self.split_seed)
        else:
            order, (test, val) = _grouped_order(y.numpy(), groups, [test, val], self.split_seed)
            left = len(y) - test - val
        train = left if self.train_size is None else _count(self.train_size, left)
        if not classes <= train <= left:
            raise LosslabError(f"data.train_size must come to between {classes} and {left:,} samples.")
        rows = order[-train:], order[test : test + val], order[:test]
        return tuple(torch.from_numpy(np.sort(part)) for part in rows)  # type: ignore[return-value]

    def with_given(self, given: np.ndarray, y: Tensor, groups: np.ndarray | None) -> list[Tensor]:
        """Likewise, where the data's owner has `given` each row to train, val or test. A split that
        got no rows is taken from the training rows."""
        fixed = {name: torch.from_numpy(np.flatnonzero(given == name)) for name in ("train", "val", "test")}
        own, sizes = fixed.pop("train"), {f"{name}_size": 0 for name, rows in fixed.items() if len(rows)}
        train, *others = replace(self, **sizes)(y[own], None if groups is None else groups[own.numpy()])
        return [own[train], *(a if len(a) else own[b] for a, b in zip(fixed.values(), others, strict=True))]

    def _around_the_fold(self, y: Tensor, groups: np.ndarray | None) -> tuple[Tensor, Tensor, Tensor]:
        """Validation comes out of the other folds, so that nothing is chosen on this one."""
        assert self.folds
        tested = _folds(y.numpy(), groups, self.folds, self.split_seed) == self.fold
        rest, test = (torch.from_numpy(np.flatnonzero(rows)) for rows in (~tested, tested))
        inner = replace(self, test_size=0, val_size=_count(self.val_size, len(y)))
        train, val, _ = inner(y[rest], None if groups is None else groups[~tested])
        return rest[train], rest[val], test


def _folds(y: np.ndarray, groups: np.ndarray | None, folds: int, seed: int) -> np.ndarray:
    """Each row's fold. The groups are dealt out like cards: class by class, and the large ones first."""
    groups = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups)
    if len(sizes) < folds:
        raise LosslabError(
            f"data.folds={folds} needs as many separate rows or groups, and there are {len(sizes)}."
        )
    chance = np.random.RandomState(seed).permutation(len(sizes))
    order = np.lexsort([chance, -np.log2(sizes).round(), _classes_of_groups(y, groups)])
    return (order.argsort() % folds)[groups]


def _classes_of_groups(y: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A group stands for its rarest class, as that is the hardest to spread."""
    rarest_first = np.argsort(np.bincount(y)[y], kind="stable")
    return y[rarest_first[np.unique(groups[rarest_first], return_index=True)[1]]]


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


def _grouped_order(
    y: np.ndarray, groups: np.ndarray, wanted: list[int], seed: int
) -> tuple[np.ndarray, list[int]]:
    """A stratified order of whole groups, and the `wanted` sizes of its first stretches rounded to those."""
    groups = np.unique(groups, return_inverse=True)[1]
    classes = _classes_of_groups(y, groups)
    order = _stratified_order(classes, seed)
    sizes, taken, start = np.bincount(groups)[order], [], 0
    spare = len(order) - len(np.unique(classes))  # training keeps a group of each class
    for place, size in enumerate(wanted):
        reach = sizes[start : max(0, spare - np.count_nonzero(wanted[place + 1 :]))].cumsum()
        if size and not len(reach):
            raise LosslabError(
                f"The rows form only {len(order)} groups, too few to keep apart in training, validation and "
                "test. Choose a finer data.group, or set data.val_size=0."
            )
        count = int(np.abs(reach - size).argmin()) + 1 if size else 0
        taken.append(int(sizes[start : start + count].sum()))
        start += count
    return np.argsort(order.argsort()[groups], kind="stable"), taken
