"""Intervals, and the test behind the word "better".

A test score owes something to two kinds of luck: the seeds, and the samples that make up the test set.
More seeds do nothing about the second, since all of them meet the same samples. Folds and other splits
do, but less than their number suggests, since their training sets overlap.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtr, stdtrit

LEVEL = 0.05
MOST_REPEATS = 100  # that are worth advising

Shares = Mapping[Any, np.ndarray]  # for each repeat, each test sample's share of the metric


@dataclass(frozen=True)
class Estimate:
    """A mean and its interval."""

    mean: float
    margin: float  # half the 95% interval; NaN from a single value

    @classmethod
    def of(cls, values: Sequence[float], sampling: float = 0.0) -> "Estimate":
        """Student's interval over the seeds, joined with the margin for the luck of the sample."""
        n = len(values)
        spread = _critical(LEVEL, n - 1) * np.std(values, ddof=1) / math.sqrt(n) if n > 1 else math.nan
        return cls(math.fsum(values) / n if n else math.nan, math.hypot(spread, sampling))

    @classmethod
    def over_splits(cls, values: Sequence[float], overlap: float, least: float = 0.0) -> "Estimate":
        """One value for each split. `overlap` is the size of the test split over that of the rest."""
        plain, count = cls.of(values), _counted(len(values), overlap)
        if count < 2:
            return plain
        margin = _critical(LEVEL, count - 1) * np.std(values, ddof=1) * math.sqrt(1 / count + overlap)
        return cls(plain.mean, float(max(margin, least)))


@dataclass(frozen=True)
class Difference:
    """One setting's metric minus another's, over the repeats that both completed."""

    mean: float
    margin: float
    repeats: int
    p: float
    spread: float = math.nan  # the standard deviation between repeats
    floor: float = math.nan  # the margin that would be left after any number of them
    most: int = MOST_REPEATS  # that would still narrow it

    def repeats_for(self, margin: float) -> int | None:
        """How many repeats would bring the margin down to this, if any number would."""
        for count in range(self.repeats + 1, self.most + 1):
            if math.hypot(_critical(LEVEL, count - 1) * self.spread / math.sqrt(count), self.floor) <= margin:
                return count
        return None


def difference_over_splits(gaps: Sequence[float], overlap: float, resolution: float = 0.0) -> Difference:
    """Nadeau and Bengio's corrected t-test, of one gap for each split. A few folds can agree by chance, so
    the margin is never finer than the `resolution` of the data."""
    estimate, count = Estimate.over_splits(gaps, overlap, resolution), len(gaps)
    mean = round(estimate.mean, 12)
    if count < 2 or not math.isfinite(mean):
        return Difference(mean, math.nan, count, 1)
    freedom = _counted(count, overlap) - 1
    t = abs(mean) * _critical(LEVEL, freedom) / max(estimate.margin, 1e-300)
    spread = float(np.std(gaps, ddof=1))
    floor = max(_critical(LEVEL, math.inf) * spread * math.sqrt(overlap), resolution)
    p = 2 * float(stdtr(freedom, -t))
    return Difference(mean, estimate.margin, count, p, spread, floor, _counted(MOST_REPEATS, overlap))


def _counted(splits: int, overlap: float) -> int:
    """Beyond ten splits, or one pass over the folds, the test would grow surer than the same rows allow."""
    return min(splits, max(10, round(1 + 1 / overlap)))


def difference(a: Shares, b: Shares, resolution: float = 0.0) -> Difference:
    """On one test set. The margins over seeds and over samples add in squares, each with its own t
    (Banerjee). Where no sample tells two settings apart, the margin is the `resolution` of the data."""
    seeds = sorted(a.keys() & b.keys())
    gaps = np.array([a[seed] - b[seed] for seed in seeds])  # [seeds, samples]
    mean = round(float(gaps.mean()), 12) if seeds else math.nan
    if len(seeds) < 2 or gaps.shape[1] < 2 or not math.isfinite(mean):
        return Difference(mean, math.nan, len(seeds), 1)
    by_seed, by_sample = ((gaps.mean(axis) - mean) ** 2 for axis in (1, 0))
    errors = [math.sqrt(squares.mean() / (len(squares) - 1)) for squares in (by_seed, by_sample)]
    # Where a few samples make all the difference, the variance rests on those few (Satterthwaite).
    few = 2 * len(by_sample) * by_sample.mean() ** 2 / by_sample.var() if by_sample.var() else math.inf
    freedom = [len(seeds) - 1, min(len(by_sample) - 1, few)]

    def margin(level: float) -> float:
        return math.hypot(*(_critical(level, df) * error for df, error in zip(freedom, errors, strict=True)))

    # The p-value is the level at which the interval just reaches zero.
    if margin(1e-12) < abs(mean):
        p = 1e-12
    else:
        p = math.exp(brentq(lambda x: margin(math.exp(x)) - abs(mean), math.log(1e-12), 0)) if mean else 1
    floor = max(_critical(LEVEL, freedom[1]) * errors[1], resolution)
    spread = errors[0] * math.sqrt(len(seeds))
    return Difference(mean, max(margin(LEVEL), resolution), len(seeds), p, spread, floor)


def corrected(p_values: Sequence[float], tests: int) -> list[float]:
    """Holm's correction for so many `tests`, of which those without a p-value count as undecided."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * (tests - np.arange(len(order))))
    return adjusted.clip(max=1)[order.argsort()].tolist()


def _critical(level: float, freedom: float) -> float:
    return -float(stdtrit(freedom, level / 2)) if level < 1 else 0.0
