"""Columns through which a model could read the label without learning anything."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from losslab.data.columns import Cells, Texts
from losslab.data.tables.cells import IDENTIFIER

MANY = 20  # values, from which on a pattern in them is no accident


def is_row_number(name: str, cells: Cells) -> bool:
    """Texts or whole numbers that are named as an identifier, or numbers that count up from 0 or 1."""
    if isinstance(cells, Texts):
        return bool(IDENTIFIER.fullmatch(name)) and len(cells.values) == len(cells.codes) > MANY
    if IDENTIFIER.fullmatch(name):
        return _whole(cells) and len(np.unique(cells)) == len(cells) > 1
    return len(cells) >= MANY and cells[0] in (0, 1) and bool((np.diff(cells) == 1).all())


def is_counter(cells: Cells) -> bool:
    """Whole numbers that were handed out and not measured. They follow the order in which the rows were
    collected, and that often follows the class."""
    if isinstance(cells, Texts) or not _whole(numbers := cells[~np.isnan(cells)]) or len(numbers) < MANY:
        return False
    values, counts = np.unique(numbers, return_counts=True)
    repeats = np.sort(counts - 1)[:-1].sum()  # the commonest value may be a code for "missing"
    if len(values) < max(MANY, 0.8 * len(numbers)):
        return False
    # Measurements that lie as close together would coincide about this often.
    steps = np.diff(values)
    expected = len(values) / 2 * np.gcd.reduce(steps.astype(np.int64)) / np.median(steps)
    in_order = abs(np.sign(np.diff(numbers)).mean()) > 0.95  # which is evidence too
    return bool(expected >= (3 if in_order else 8) + 5 * repeats)


def giveaway(cells: Cells, y: np.ndarray, rows: np.ndarray) -> Literal["subject", "label"] | None:
    """Whether, among the shuffled `rows`, those with the same or the next value have the same class.

    Many repeated values without an order name subjects, such as patients. Few values, or numbers whose
    neighbours agree too, may be a real cause, or the label in other words.
    """
    values = numbers_of(cells)
    for part in (rows[:2000], rows):  # a sample clears most columns
        if not len(part := part[~np.isnan(values[part])]):
            return None
        part = part[values[part].argsort()]
        same, differs = np.diff(values[part]) == 0, np.diff(y[part]) != 0
        by_chance = 1 - np.square(np.bincount(y[part]) / len(part)).sum()  # that two rows differ in class
        exceptions, expected = np.count_nonzero(differs & same), by_chance * same.sum()
        separates = differs.sum() <= y.max() + 0.02 * by_chance * len(part)
        if separates and by_chance * len(part) >= 15 and not isinstance(cells, Texts):
            return "label"
        if exceptions > 10 + 0.1 * expected or not _whole(values[part]):
            return None
    if expected < 15 or same.sum() < len(rows) / 3 or exceptions > 0.05 * expected:
        return None
    if (~same).sum() >= MANY - 1 and (isinstance(cells, Texts) or differs[~same].mean() > by_chance / 2):
        return "subject"
    return None if exceptions else "label"


def one_hot_block(cells: Mapping[str, Cells], label: str) -> dict[str, np.ndarray]:
    """The adjacent yes/no columns, the label among them, of which each labelled row sets exactly one."""
    names = list(cells)
    at, total, block = names.index(label), 0, {}
    for side in (names[at::-1], names[at + 1 :]):
        for name in side:
            ones = ones_of(cells[name])
            if ones is None or not ones.any() or np.max(total + ones) > 1:
                break
            total, block[name] = total + ones, ones
    if label not in block or len(block) < 2:
        return {}
    # Two columns that are nearly opposites may be a label and a good feature. Three are no accident.
    unset = np.mean((total == 0) & ~np.isnan(numbers_of(cells[label])))
    return {name: block[name] for name in names if name in block} if unset <= 0.05 * (len(block) > 2) else {}


def ones_of(cells: Cells) -> np.ndarray | None:
    """Where a column of 0 and 1, or of false and true, is set, as numbers. None for any other column."""
    if isinstance(cells, Texts):
        known = set(cells.values) <= {"0", "1", "false", "true"}
        return (cells.indices_in(["1", "true"]) >= 0) * 1 if known else None
    return (cells == 1) * 1 if (np.isin(cells, (0, 1)) | np.isnan(cells)).all() else None


def numbers_of(cells: Cells) -> np.ndarray:
    """Texts by their codes. A blank is NaN."""
    return np.where(cells.codes < 0, np.nan, cells.codes) if isinstance(cells, Texts) else cells


def _whole(numbers: np.ndarray) -> bool:
    return all((part == np.floor(part)).all() for part in (numbers[:100], numbers))
