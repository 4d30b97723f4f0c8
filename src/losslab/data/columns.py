"""A table's columns as features. Training and prediction both go through here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor, nn

from losslab.data import EDITION

FAR = 5  # a number is far out if it lies this many spans beyond the bulk of its column's values
DEVIATIONS = 6  # no feature is larger, in standard deviations


@dataclass(frozen=True)
class Texts:
    """A column of text. A code indexes `values`; −1 is a blank."""

    codes: np.ndarray
    values: list[str]
    spellings: Mapping[str, str] = field(default_factory=dict)  # of each value, as it first appears

    def __getitem__(self, rows: np.ndarray | slice) -> "Texts":
        return replace(self, codes=self.codes[rows])

    def indices_in(self, known: list[str]) -> np.ndarray:
        """Each cell's place in `known`, or −1."""
        place = {value: index for index, value in enumerate(known)}
        return np.array([*(place.get(value, -1) for value in self.values), -1])[self.codes]


Cells = np.ndarray | Texts  # numbers have NaN for a blank


@dataclass(frozen=True)
class Column:
    """Numbers are clipped and standardised, a blank being the mean. Categories are one-hot, a blank
    being zeros."""

    name: str
    mean: float = 0.0
    std: float = 1.0
    categories: list[str] | None = None
    low: float = -1e20  # even without fitted limits, the scores stay within float32
    high: float = 1e20
    # Of the categories that the table spelled otherwise.
    spellings: dict[str, str] = field(default_factory=dict)

    @classmethod
    def fit(cls, name: str, cells: Cells, clip: bool = True) -> "Column | None":
        """None for a column that never varies, since nothing can be learned from it."""
        if isinstance(cells, Texts):
            codes = np.unique(cells.codes)
            categories = sorted(cells.values[code] for code in codes if code >= 0)
            spellings = {key: text for key in categories if (text := cells.spellings.get(key, key)) != key}
            return cls(name, categories=categories, spellings=spellings) if len(codes) > 1 else None
        known = cells[~np.isnan(cells)]
        if not len(known) or known.min() == known.max():
            return None
        if not clip:
            return cls(name, float(known.mean()), float(known.std()))
        # One 999999 would otherwise squeeze all other values together, and in a column that is nearly
        # always 0 a new value would be hundreds of deviations.
        low, high = _fences(known)
        known = known[(low <= known) & (known <= high)]
        mean, std = float(known.mean()), float(known.std())
        return cls(
            name, mean, std, None, max(low, mean - DEVIATIONS * std), min(high, mean + DEVIATIONS * std)
        )

    @property
    def width(self) -> int:
        return 1 if self.categories is None else len(self.categories)

    def raw(self, cells: Cells) -> np.ndarray:
        """Numbers as they are, and texts as their category's index, or −1."""
        return cells.indices_in(self.categories or []) if isinstance(cells, Texts) else cells


class Encoding(nn.Module):
    """Raw values [columns, rows] to features [features, rows]. An exported model holds this module too.

    `inputs` are the raw values' columns, which may be more than these, and have more categories.
    """

    def __init__(self, columns: Sequence[Column], inputs: Sequence[Column]) -> None:
        super().__init__()
        places = {column.name: place for place, column in enumerate(inputs)}
        numeric = [column for column in columns if column.categories is None]
        self.numeric = nn.Buffer(torch.tensor([places[column.name] for column in numeric], dtype=torch.long))
        scales = torch.tensor([(c.low, c.high, c.mean, c.std) for c in numeric], dtype=torch.float64)
        self.scales = nn.Buffer(scales.reshape(-1, 4).T[..., None].contiguous())
        pairs = []  # for each one-hot feature, its column and the code that sets it
        for column in columns:
            codes = {name: code for code, name in enumerate(inputs[places[column.name]].categories or [])}
            pairs += [(places[column.name], codes[name]) for name in column.categories or []]
        self.pairs = nn.Buffer(torch.tensor(pairs, dtype=torch.long).reshape(-1, 2).T.contiguous())
        # The numbers are computed first, and then each feature goes to its column's place.
        one_hot = torch.tensor([c.categories is not None for c in columns for _ in range(c.width)])
        self.order = nn.Buffer(one_hot.int().argsort(stable=True).argsort())

    def forward(self, raw: Tensor) -> Tensor:
        parts = []
        if len(self.numeric):
            x, (low, high, mean, std) = raw.index_select(0, self.numeric), self.scales.unbind()
            parts.append(x.clamp(low, high).sub_(mean).div_(std).float().masked_fill_(x.isnan(), 0))
        if self.pairs.numel():
            sources, codes = self.pairs.unbind()
            parts.append((raw.float().index_select(0, sources) == codes.float()[:, None]).float())
        return parts[0] if len(parts) == 1 else torch.cat(parts).index_select(0, self.order)


def _fences(numbers: np.ndarray) -> tuple[float, float]:
    """The bulk is the middle 80% of the different values, so a code for "missing" counts only once."""
    values = np.unique(numbers)
    outer = (len(values) + 9) // 10 if len(values) > 2 else 0
    first, last = values[outer], values[-1 - outer]
    span = last - first or np.diff(values).min()
    return float(first - FAR * span), float(last + FAR * span)


@dataclass(frozen=True)
class Columns:
    """A table's fitted preprocessing, and what is needed to read another table like it."""

    columns: list[Column]
    label: str = "label"
    layout: list[str] = field(default_factory=list)  # all of the source's columns, in order
    encoding: str = "utf-8"
    decimal: str = "auto"
    one_hot: bool = False  # whether the label is a column for each class, named as the class is
    edition: int = EDITION  # of the rules by which the source was read
    sheet: str | int | None = None  # of a workbook, if one was named

    @property
    def width(self) -> int:
        return sum(column.width for column in self.columns)

    def encode(self, cells: Mapping[str, Cells], rows: np.ndarray) -> Tensor:
        """[rows, features]"""
        x = torch.empty(len(rows), self.width, dtype=torch.float32)
        encoding = Encoding(self.columns, self.columns)
        block = max(256, 500_000 // self.width)  # filling columns is far faster within the cache
        for start in range(0, len(rows), block):
            part = rows[start : start + block]
            raw = np.array([column.raw(cells[column.name][part]) for column in self.columns], np.float64)
            x[start : start + block] = encoding(torch.from_numpy(raw)).T
        return x

    def far_out(self, cells: Mapping[str, Cells], rows: np.ndarray) -> list[str]:
        """A note on the cells that clipping changes a great deal. `rows` are their numbers in the source."""
        found = []
        for column in self.columns:
            if not isinstance(values := cells[column.name], Texts):
                margin = column.high - column.low
                far = np.flatnonzero((values < column.low - margin) | (values > column.high + margin))
                found += [(rows[i], column.name, values[i]) for i in far]
        named = [f"row {row}, column '{name}' ({value:.10g})" for row, name, value in found[:3]]
        more = f"; and {len(found) - 3:,} more" if len(found) > 3 else ""
        return [f"Far outside the column's range, and clipped: {'; '.join(named)}{more}"] if found else []

    def features(self, x: Tensor) -> Tensor:
        return x.clone()  # a head may write to its input
