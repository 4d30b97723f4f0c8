"""The measures by which models are chosen and compared, whatever their loss.

Each is written as one share for each sample, whose mean is the measure. The spread of the shares
then says how much the measure owes to the luck of the sample.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, stdtrit

UNEQUAL = 3  # classes are clearly unequal if one has this many times the samples of another


@dataclass(frozen=True)
class Answers:
    """A model's answers on labelled samples."""

    log_p: np.ndarray  # [classes, samples]
    predictions: np.ndarray
    labels: np.ndarray
    positive: int = 1  # of two classes, the one that F1 is about

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.labels, minlength=len(self.log_p))

    @cached_property
    def correct(self) -> np.ndarray:
        return self.predictions == self.labels

    @cached_property
    def hits(self) -> np.ndarray:
        return np.bincount(self.labels, self.correct, len(self.log_p))

    @cached_property
    def guesses(self) -> np.ndarray:
        return np.bincount(self.predictions, minlength=len(self.log_p))

    @property
    def confidence(self) -> np.ndarray:
        return np.exp(self.log_p_of(self.predictions))

    def log_p_of(self, classes: np.ndarray) -> np.ndarray:
        return self.log_p[classes, np.arange(len(classes))]


def accuracy(a: Answers) -> np.ndarray:
    return a.correct.astype(float)


def nll(a: Answers) -> np.ndarray:
    return -a.log_p_of(a.labels)


def brier(a: Answers) -> np.ndarray:
    """Σ (p − t)², multiplied out."""
    return np.exp(2 * a.log_p).sum(0) - 2 * np.exp(a.log_p_of(a.labels)) + 1


# The next three are no plain means. A sample's share is the measure plus the sample's pull on it.


def balanced_accuracy(a: Answers) -> np.ndarray:
    """The mean recall of the classes that occur."""
    recall = a.hits / a.counts.clip(1)
    weight = len(a.labels) / (np.count_nonzero(a.counts) * a.counts.clip(1))
    return recall[a.counts > 0].mean() + weight[a.labels] * (a.correct - recall[a.labels])


def f1(a: Answers) -> np.ndarray:
    """2·hits / (samples + guesses) of the positive class; with more classes, the mean over them."""
    size = a.counts + a.guesses
    counted = np.arange(2) == a.positive if len(size) == 2 else size > 0
    score, weight = 2 * a.hits / size.clip(1), counted * len(a.labels) / (counted.sum() * size.clip(1))
    pulls = (weight[c] * (a.correct - score[c]) for c in (a.labels, a.predictions))
    return score[counted].mean() + sum(pulls)


def auc(a: Answers) -> np.ndarray:
    """The chance that a class's sample ranks above another's; with more classes, the mean over them."""
    present = np.flatnonzero(a.counts)
    if len(present) < 2:
        return np.full(len(a.labels), math.nan)
    scores = {1: a.log_p[1] - a.log_p[0]} if len(a.log_p) == 2 else {c: a.log_p[c] for c in present}
    shares = np.zeros(len(a.labels))
    for c, score in scores.items():
        order = score.argsort()
        ranked, own = score[order], a.labels[order] == c
        above, below = _share_below(ranked[~own], ranked[own]), 1 - _share_below(ranked[own], ranked[~own])
        area = above.mean()
        shares[order[own]] += area + (above - area) / own.mean()
        shares[order[~own]] += area + (below - area) / (1 - own.mean())
    return shares / len(scores)


def _share_below(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """A tie counts half."""
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(ordered))


@dataclass(frozen=True)
class Metric:
    """A measure, and how to read it."""

    title: str
    shares: Callable[[Answers], np.ndarray]
    is_score: bool = True  # from 0 to 1, and higher is better; otherwise an error, and lower is better
    by_class: bool = False  # a rare class counts as much as a common one
    counts_hits: bool = False  # so it moves in steps, which are coarse on few samples

    def __call__(self, answers: Answers) -> float:
        return float(self.shares(answers).mean())

    def interval(self, answers: Answers) -> tuple[float, float, float]:
        """The value, and the ends of its 95% interval for the luck of the sample."""
        shares = self.shares(answers)
        value, n = float(shares.mean()), len(shares)
        if self.shares is accuracy:
            return value, *exact_interval(value * n, n)
        margin = stdtrit(n - 1, 0.975) * shares.std(ddof=1) / math.sqrt(n) if n > 1 else math.nan
        low, high = max(value - margin, 0), value + margin
        if not self.is_score:
            return value, low, high
        # Without a mistake the shares have no spread, yet a few samples of a class prove little.
        n = int(answers.counts[answers.counts > 0].min() * np.count_nonzero(answers.counts))
        least, most = exact_interval(value * n, n) if math.isfinite(value) else (low, high)
        return value, float(min(low, least)), float(min(1, max(high, most)))

    def show(self, value: float) -> str:
        return f"{value:.2%}" if self.is_score else f"{value:.4f}"


METRICS = {
    "acc": Metric("accuracy", accuracy, counts_hits=True),
    "balanced_acc": Metric("balanced accuracy", balanced_accuracy, by_class=True, counts_hits=True),
    "f1": Metric("F1", f1, by_class=True, counts_hits=True),
    "auc": Metric("AUC", auc, by_class=True),
    "nll": Metric("NLL", nll, is_score=False),
    "brier": Metric("Brier score", brier, is_score=False),
}


def gain(key: str, value: float | None) -> float:
    """The value of a key such as val/nll, turned so that higher is better. A missing one is worst."""
    if value is None or math.isnan(value):
        return -math.inf
    metric = METRICS.get(key.partition("/")[2])
    return value if metric and metric.is_score else -value


def unequal(counts: np.ndarray) -> bool:
    return bool(counts.max() >= UNEQUAL * counts[counts > 0].min())


def exact_interval(hits: float, count: int) -> tuple[float, float]:
    """Clopper and Pearson's, for a share."""
    hits = round(hits, 6)
    low = betaincinv(hits, count - hits + 1, 0.025) if hits > 0 else 0
    high = betaincinv(hits + 1, count - hits, 0.975) if hits < count else 1
    return float(low), float(high)
