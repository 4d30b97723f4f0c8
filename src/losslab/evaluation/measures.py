"""All that a result reports of a model's scores."""

import numpy as np
import torch
from torch import nn

from losslab.evaluation.calibration import calibration_error, fit_temperature, tempered
from losslab.evaluation.metrics import METRICS, Answers, exact_interval, unequal
from losslab.models.penalties import weights

NEAR_ZERO = 1e-3  # a weight below this counts as pruned


def measure(splits: dict[str, Answers], classes: list[str]) -> dict[str, float]:
    """Each split's metrics. The temperature is fitted on the validation split."""
    metrics: dict[str, float] = {}
    temperature = None
    for split, answers in splits.items():
        found = {"count": len(answers.labels), "majority": float(answers.counts.max() / len(answers.labels))}
        for name, metric in METRICS.items():
            found[name], found[f"{name}_low"], found[f"{name}_high"] = metric.interval(answers)
        found["ece"] = calibration_error(answers)
        if split == "val":
            temperature = found["temperature"] = fit_temperature(answers)
        elif temperature:
            scaled = tempered(answers, temperature)
            found |= {"nll_scaled": METRICS["nll"](scaled), "ece_scaled": calibration_error(scaled)}
        if unequal(answers.counts):
            for c in np.flatnonzero(answers.counts):
                name, hits, count = classes[c], float(answers.hits[c]), int(answers.counts[c])
                found[f"recall/{name}"] = hits / count
                found[f"recall_low/{name}"], found[f"recall_high/{name}"] = exact_interval(hits, count)
        metrics |= {f"{split}/{name}": value for name, value in found.items()}
    return metrics


def confusion(answers: Answers) -> np.ndarray:
    """Counts, [true class, predicted class]."""
    classes = len(answers.counts)
    return np.bincount(answers.labels * classes + answers.predictions, minlength=classes**2).reshape(
        classes, -1
    )


def per_class(answers: Answers) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Precision, recall and samples. A share of nothing is NaN."""
    with np.errstate(invalid="ignore"):
        return answers.hits / answers.guesses, answers.hits / answers.counts, answers.counts


def sparsity(head: nn.Module) -> float:
    values = torch.cat([w.detach().flatten() for w in weights(head.parameters())])
    return float((values.abs() < NEAR_ZERO).double().mean())
