"""What every source of data returns."""

import hashlib
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from losslab.data.columns import Columns
from losslab.data.pixels import Pixels
from losslab.errors import LosslabError

MAX_CLASSES = 1000
MAX_VALUES = 2_000_000_000  # samples × features

# The preprocessing that was fitted on the training samples. A checkpoint carries it.
Encoder = Pixels | Columns


@dataclass(frozen=True)
class Split:
    """The training, validation or test samples."""

    x: Tensor  # pictures as bytes [samples, channels, height, width], or floats [samples, features]
    y: Tensor  # class indices [samples]
    rows: Tensor  # each sample's place in its source

    def __len__(self) -> int:
        return len(self.y)

    def to(self, device: torch.device) -> "Split":
        return replace(self, x=self.x.to(device), y=self.y.to(device))


@dataclass(frozen=True)
class Dataset:
    """Three splits, and the preprocessing that was fitted on the first."""

    train: Split
    val: Split  # val and test may be empty
    test: Split
    classes: list[str]
    encoder: Encoder
    checksum: str
    notes: list[str] = field(default_factory=list)  # choices made while reading, for the user
    own_test: bool = False  # whether the test split came with the data, and so is never redrawn
    true_labels: Tensor | None = None  # of the training samples, if some have been made wrong
    transition: np.ndarray | None = None  # then each class's chance [true, labelled] of each label

    @property
    def class_counts(self) -> np.ndarray:
        y = self.train.y if self.true_labels is None else self.true_labels
        return y.bincount(minlength=len(self.classes)).numpy()

    @property
    def class_totals(self) -> np.ndarray:
        """Over all that was split, so that what follows from them is the same for every fold."""
        others = torch.cat([self.val.y, self.test.y[: 0 if self.own_test else None]])
        return self.class_counts + others.bincount(minlength=len(self.classes)).numpy()


def take(x: Tensor, y: Tensor, rows: Tensor) -> Split:
    return Split(x.index_select(0, rows), y[rows], rows)


def checksum(*tensors: Tensor) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.contiguous().numpy().reshape(-1).data)
    return digest.hexdigest()


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_size(samples: int, features: int, remedy: str) -> None:
    if samples * features > MAX_VALUES:
        raise LosslabError(
            f"{samples:,} or more samples of {features:,} features exceed the limit of "
            f"{MAX_VALUES:,} values. {remedy}"
        )


def check_classes(classes: int, samples: int, source: str, remedy: str) -> None:
    if not 2 <= classes <= min(MAX_CLASSES, max(10, samples // 2)):
        raise LosslabError(
            f"The number of classes in {source} is {classes:,}, for {samples:,} samples. "
            f"A classifier needs 2 to {MAX_CLASSES:,} classes, and on average two samples of each. {remedy}"
        )


def natural_order(names: Iterable[str]) -> list[str]:
    """Numbers by their value, then words."""
    return sorted(
        names, key=lambda name: (float(name) if re.fullmatch(r"-?\d+(\.\d+)?", name) else math.inf, name)
    )
