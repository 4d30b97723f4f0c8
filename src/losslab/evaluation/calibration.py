"""How well confidence matches accuracy, and the two corrections that validation data can supply."""

import math
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit, log_softmax

from losslab.evaluation.metrics import Answers, nll

BINS = 15  # of confidence
DOUBT = 0.5  # before any data, the standard deviation of the temperature's logarithm
FEW = 100  # samples of the rarer class


def calibration_error(answers: Answers) -> float:
    confidence = answers.confidence
    bins = np.nan_to_num(BINS * confidence).astype(int).clip(max=BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - answers.correct)).sum() / len(bins))


def tempered(answers: Answers, temperature: float) -> Answers:
    return replace(answers, log_p=log_softmax(answers.log_p / temperature, 0))


def fit_temperature(answers: Answers) -> float:
    """The likeliest temperature, given that most lie near 1. On samples without a mistake, the NLL
    alone would ask for a temperature of 0, and then each later mistake would cost without bound."""

    def cost(log_t: float) -> float:
        return float(nll(tempered(answers, math.exp(log_t))).sum() + (log_t / DOUBT) ** 2 / 2)

    return math.exp(minimize_scalar(cost, bounds=(-math.log(100), math.log(100)), options={"xatol": 1e-3}).x)


def fit_threshold(answers: Answers, metric: str) -> float | None:
    """For two classes, the log-odds from which on the second is predicted, for the best balanced
    accuracy or F1. It lies midway between two samples."""
    if len(answers.counts) != 2 or metric not in ("balanced_acc", "f1") or not answers.counts.all():
        return None
    odds, second = answers.log_p[1] - answers.log_p[0], answers.labels.astype(float)
    levels, level = np.unique(odds, return_inverse=True)
    if len(levels) < 2 or not np.isfinite(levels).all():
        return None
    # The best cut through a dozen positives is mostly luck. So where the classes overlap, the fewer the
    # positives are, the more a sample counts by its chance of being one and not by its label.
    if odds[second == 0].max() >= odds[second == 1].min():
        own = answers.counts.min() / (answers.counts.min() + FEW)
        second = own * second + (1 - own) * _chances(odds, second)
    # For a cut after each level: how many of each class lie below it, and how many are then right.
    totals = np.stack([np.bincount(level, weights).cumsum() for weights in (1 - second, second)])
    below, counts = totals[:, :-1], totals[:, -1:]
    hits = np.stack([below[0], counts[1] - below[1]])
    guesses = np.stack([below.sum(0), len(level) - below.sum(0)])
    merit = (2 * hits / (counts + guesses))[answers.positive] if metric == "f1" else (hits / counts).mean(0)
    return float(levels[merit.argmax() :][:2].mean())


def _chances(odds: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Logistic regression of the labels on the log-odds, as in Platt's scaling."""
    x = np.stack([(odds - odds.mean()) / odds.std(), np.ones_like(odds)], 1)

    def cost(w: np.ndarray) -> tuple[float, np.ndarray]:
        return np.logaddexp(0, x @ w).sum() - y @ x @ w, (expit(x @ w) - y) @ x

    return expit(x @ minimize(cost, np.zeros(2), jac=True, method="L-BFGS-B").x)
