"""The measures that all losses share. Each is a mean over the split's samples."""

import math

import numpy as np
import torch
from scipy.optimize import minimize_scalar
from scipy.special import betaincinv
from torch import Tensor, nn
from torchmetrics.functional import classification

from losslab.evaluation.model import log_probabilities
from losslab.models.losses import one_hot
from losslab.models.penalties import weights
from losslab.runs.scores import Scored

BINS = 15  # of confidence, for the calibration error
NEAR_ZERO = 1e-3  # a weight below this counts as pruned


def measure(splits: dict[str, Scored], link: str) -> dict[str, float]:
    """Each split's metrics. The temperature is fitted on the validation split."""
    metrics: dict[str, float] = {}
    temperature = None
    for name, scored in splits.items():
        log_p, y = log_probabilities(scored.scores, link), torch.from_numpy(scored.labels)
        if name == "val":
            temperature = metrics["val/temperature"] = fit_temperature(log_p, y)
        correct = int(confusion(scored, len(log_p)).trace())
        metrics[f"{name}/acc"], metrics[f"{name}/count"] = correct / len(y), len(y)
        metrics[f"{name}/acc_low"], metrics[f"{name}/acc_high"] = accuracy_interval(correct, len(y))
        metrics[f"{name}/nll"] = nll(log_p, y)
        metrics[f"{name}/brier"] = brier(log_p, y)
        metrics[f"{name}/ece"] = calibration_error(log_p, y)
        if name != "val" and temperature:
            metrics[f"{name}/nll_scaled"] = nll(tempered(log_p, temperature), y)
            metrics[f"{name}/ece_scaled"] = calibration_error(tempered(log_p, temperature), y)
    return metrics


def confusion(scored: Scored, classes: int) -> np.ndarray:
    """Counts, [true class, predicted class]."""
    guesses, y = torch.from_numpy(scored.predictions), torch.from_numpy(scored.labels)
    return classification.multiclass_confusion_matrix(guesses, y, classes, validate_args=False).numpy()


def per_class(scored: Scored, classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Precision, recall and samples. A share of nothing is NaN."""
    counts = confusion(scored, classes)
    with np.errstate(invalid="ignore"):
        return counts.diagonal() / counts.sum(0), counts.diagonal() / counts.sum(1), counts.sum(1)


def accuracy_interval(correct: int, count: int) -> tuple[float, float]:
    """The exact (Clopper-Pearson) 95% interval for the luck of the sample."""
    low = betaincinv(correct, count - correct + 1, 0.025) if correct else 0
    high = betaincinv(correct + 1, count - correct, 0.975) if correct < count else 1
    return float(low), float(high)


def nll(log_p: Tensor, y: Tensor) -> float:
    return -float(log_p.gather(0, y[None]).mean())


def brier(log_p: Tensor, y: Tensor) -> float:
    return float(((log_p.exp() - one_hot(y, len(log_p), log_p.dtype)) ** 2).sum(0).mean())


def calibration_error(log_p: Tensor, y: Tensor) -> float:
    # Below 1, since torchmetrics gives a confidence of exactly 1 a sixteenth bin to itself.
    p = log_p.exp().clamp(max=1 - 1e-7).T
    return float(classification.multiclass_calibration_error(p, y, len(log_p), BINS, validate_args=False))


def tempered(log_p: Tensor, temperature: float) -> Tensor:
    return (log_p / temperature).log_softmax(0)


def fit_temperature(log_p: Tensor, y: Tensor) -> float:
    """The temperature between 1/100 and 100 with the lowest NLL."""
    fit = minimize_scalar(
        lambda log_t: nll(tempered(log_p, math.exp(log_t)), y),
        bounds=(-math.log(100), math.log(100)),
        options={"xatol": 1e-3},
    )
    return math.exp(fit.x)


def sparsity(head: nn.Module) -> float:
    values = torch.cat([w.detach().flatten() for w in weights(head.parameters())])
    return float((values.abs() < NEAR_ZERO).double().mean())
