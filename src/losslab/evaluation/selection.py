"""Which epoch of a run is kept, and how long early stopping waits for a better one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from losslab.evaluation.calibration import fit_threshold
from losslab.evaluation.metrics import METRICS, Answers, brier, gain
from losslab.evaluation.model import decided, log_probabilities
from losslab.runs.checkpoints import ModelSpec

# Counting hits tells epochs apart only on this many validation samples, in all and of the rarest class.
ENOUGH, ENOUGH_OF_A_CLASS = 5000, 500


@dataclass(frozen=True)
class Ranking:
    """An order of epochs."""

    keys: tuple[str, ...]  # of the history: the first decides, and the others break ties

    def merit(self, record: Mapping[str, float]) -> tuple[float, ...]:
        """Higher is better. A change in the seventh decimal is none."""
        return tuple(record[key] if key == "epoch" else round(gain(key, record[key]), 6) for key in self.keys)


def effective_samples(counts: np.ndarray, metric: str) -> int:
    """Of the `counts` of each class. Under a metric that goes by class, the rarest sets the limit."""
    rarest = counts[counts > 0].min(initial=ENOUGH) * ENOUGH // ENOUGH_OF_A_CLASS
    return int(min(counts.sum(), rarest) if METRICS[metric].by_class else counts.sum())


def ranking(monitor: str, metric: str, counts: np.ndarray, weighted: bool, converges: bool) -> Ranking:
    """`counts` are the validation samples of each class.

    Where they are few, a barely trained epoch often has the most hits by luck. The Brier score also sees
    how sure each answer is, so `auto` then takes that. A model that `converges` to a penalised optimum
    cannot train for too long, so for it `auto` takes the last epoch.
    """
    smooth = "val/weighted_brier" if weighted else "val/brier"
    if monitor == "auto" and effective_samples(counts, metric) < ENOUGH and METRICS[metric].counts_hits:
        monitor = "epoch" if converges else smooth
    return Ranking(tuple(dict.fromkeys([f"val/{metric}" if monitor == "auto" else monitor, smooth])))


@dataclass(frozen=True)
class Selection:
    """A job's metric, and its rules for the best epoch and for stopping."""

    metric: str
    keeping: Ranking
    stopping: Ranking  # the same, except in a run of edition 1
    patience: int | None

    def measure(
        self, z: Tensor, y: Tensor, spec: ModelSpec, class_weights: Tensor | None
    ) -> tuple[dict[str, float], float | None]:
        """The history's measures of validation scores [samples, outputs], and their threshold."""
        log_p = log_probabilities(z.numpy(), spec.link)
        answers = Answers(log_p, decided(z, log_p, None), y.numpy(), spec.positive)
        if (threshold := fit_threshold(answers, self.metric)) is not None:
            answers = replace(answers, predictions=decided(z, log_p, threshold))
        wanted = ("val/acc", f"val/{self.metric}", *self.keeping.keys)
        record = {
            key: metric(answers) for name, metric in METRICS.items() if (key := f"val/{name}") in wanted
        }
        if class_weights is not None:
            weights = class_weights.numpy()[answers.labels]
            record["val/weighted_brier"] = float(brier(answers) @ weights / max(weights.sum(), 1e-30))
        return record, threshold

    def exhausted(self, history: Sequence[Mapping[str, float]]) -> bool:
        """Whether `patience` validated epochs have passed since the best."""
        merits = [self.stopping.merit(record) for record in history if self.patience and "val/loss" in record]
        return bool(merits) and len(merits) - 1 - merits.index(max(merits)) >= (self.patience or 0)
