"""A table's columns as features. Training and prediction both go through here."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor


@dataclass(frozen=True)
class Texts:
    """A column of text. A code indexes `values`; −1 is a blank."""

    codes: np.ndarray
    values: list[str]

    def __getitem__(self, rows: np.ndarray) -> "Texts":
        return Texts(self.codes[rows], self.values)

    def indices_in(self, known: list[str]) -> np.ndarray:
        """Each cell's place in `known`, or −1."""
        place = {value: index for index, value in enumerate(known)}
        return np.array([*(place.get(value, -1) for value in self.values), -1])[self.codes]


Cells = np.ndarray | Texts  # numbers have NaN for a blank


@dataclass(frozen=True)
class Column:
    """Numbers are standardised, a blank being the mean. Categories are one-hot, a blank being zeros."""

    name: str
    mean: float = 0.0
    std: float = 1.0
    categories: list[str] | None = None

    @classmethod
    def fit(cls, name: str, cells: Cells) -> "Column | None":
        """None for a column that never varies, since nothing can be learned from it."""
        if isinstance(cells, Texts):
            codes = np.unique(cells.codes)
            categories = sorted(cells.values[code] for code in codes if code >= 0)
            return cls(name, categories=categories) if len(codes) > 1 else None
        known = cells[~np.isnan(cells)]
        if not len(known) or known.min() == known.max():
            return None
        return cls(name, float(known.mean()), float(known.std()))

    @property
    def width(self) -> int:
        return 1 if self.categories is None else len(self.categories)

    def encode(self, cells: Cells) -> np.ndarray:
        """[width, rows]"""
        if isinstance(cells, Texts):
            return cells.indices_in(self.categories or []) == np.arange(self.width)[:, None]
        return np.where(np.isnan(cells), 0, (cells - self.mean) / self.std)[None]


@dataclass(frozen=True)
class Columns:
    columns: list[Column]
    label: str = "label"
    layout: list[str] = field(default_factory=list)  # all of the source's columns, in order
    encoding: str = "utf-8"
    decimal: str = "auto"

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    def encode(self, cells: Mapping[str, Cells], rows: np.ndarray) -> Tensor:
        """[rows, features]"""
        x = np.empty((len(rows), self.width), np.float32)
        block = max(1024, 4_000_000 // self.width)  # filling columns is far faster within the cache
        for start in range(0, len(rows), block):
            part = rows[start : start + block]
            features = [column.encode(cells[column.name][part]) for column in self.columns]
            x[start : start + block] = np.concatenate(features, dtype=np.float32).T
        return torch.from_numpy(x)

    def features(self, x: Tensor) -> Tensor:
        return x.clone()  # a head may write to its input
