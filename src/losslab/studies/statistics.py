"""Intervals, and the tests behind the word "better"."""

import gc
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from statsmodels.stats.multitest import multipletests

LEVEL = 0.05

Correctness = Mapping[int, np.ndarray]  # for each seed, whether each test sample was right


@dataclass(frozen=True)
class Estimate:
    mean: float
    margin: float  # half the 95% interval; NaN from a single value

    @classmethod
    def of(cls, values: Sequence[float] | np.ndarray) -> "Estimate":
        n = len(values)
        margin = (
            stats.t.ppf(1 - LEVEL / 2, n - 1) * np.std(values, ddof=1) / math.sqrt(n) if n > 1 else math.nan
        )
        return cls(float(np.mean(values)) if n else math.nan, float(margin))


@dataclass(frozen=True)
class Difference:
    """One setting's accuracy minus another's, over the seeds that both completed."""

    mean: float
    margin: float  # the wider of the two intervals
    seeds: int
    p_seeds: float
    p_samples: float


def difference(a: Correctness, b: Correctness) -> Difference:
    seeds = sorted(a.keys() & b.keys())
    if not seeds:
        return Difference(math.nan, math.nan, 0, 1, 1)
    gain = np.stack([a[seed].astype(int) - b[seed] for seed in seeds])  # [seeds, samples]
    # Sums and not means, so that a tie is exactly zero.
    by_seed, by_sample = gain.sum(1), gain.sum(0)
    mean = float(gain.sum() / gain.size)
    if min(gain.shape) < 2:
        return Difference(mean, math.nan, len(seeds), 1, 1)
    margin = max(Estimate.of(by_seed).margin / gain.shape[1], Estimate.of(by_sample).margin / len(seeds))
    return Difference(mean, margin, len(seeds), _paired_p(by_seed), _paired_p(by_sample))


def _paired_p(differences: np.ndarray) -> float:
    if np.ptp(differences) == 0:
        return float(differences[0] == 0)
    return float(stats.ttest_1samp(differences, 0).pvalue)


def corrected(differences: Sequence[Difference]) -> list[float]:
    """Holm-corrected p-values. Both tests must pass, so a pair's p is the larger of its two."""
    if not differences:
        return []
    gc.freeze()  # statsmodels collects garbage here, which takes half a second once torch is loaded
    try:
        return multipletests([max(d.p_seeds, d.p_samples) for d in differences], method="holm")[1].tolist()
    finally:
        gc.unfreeze()
