"""Intervals, and the test behind the word "better".

A test score owes something to two kinds of luck: the seeds, and the samples that make up the test set.
More seeds do nothing about the second, since all of them meet the same samples.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import stdtrit

LEVEL = 0.05

Shares = Mapping[int, np.ndarray]  # for each seed, each test sample's share of the metric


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


@dataclass(frozen=True)
class Difference:
    """One setting's metric minus another's, over the seeds that both completed."""

    mean: float
    margin: float
    seeds: int
    p: float


def difference(a: Shares, b: Shares) -> Difference:
    """Paired. The margins over seeds and over samples add in squares, each with its own t (Banerjee)."""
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
    return Difference(mean, margin(LEVEL), len(seeds), p)


def corrected(p_values: Sequence[float], tests: int) -> list[float]:
    """Holm's correction for so many `tests`, of which those without a p-value count as undecided."""
    order = np.argsort(p_values)
    adjusted = np.maximum.accumulate(np.take(p_values, order) * (tests - np.arange(len(order))))
    return adjusted.clip(max=1)[order.argsort()].tolist()


def _critical(level: float, freedom: float) -> float:
    return -float(stdtrit(freedom, level / 2)) if level < 1 else 0.0
