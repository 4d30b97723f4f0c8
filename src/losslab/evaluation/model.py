"""A trained model, rebuilt from its checkpoint."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from losslab.data.dataset import Split
from losslab.errors import LosslabError
from losslab.evaluation.metrics import Answers
from losslab.models.links import LINKS, predicted
from losslab.runs.checkpoints import Blueprint, Checkpoint
from losslab.runs.scores import Scored

BATCH = 1000


@dataclass(frozen=True)
class Model:
    blueprint: Blueprint
    head: nn.Module
    threshold: float | None = None

    @classmethod
    def restore(cls, checkpoint: Checkpoint, head_class: Callable[..., nn.Module]) -> "Model":
        blueprint = checkpoint.blueprint
        options = {key: value for key, value in blueprint.head.items() if key != "_target_"}
        try:
            with torch.random.fork_rng(devices=[]):
                head = head_class(features=blueprint.encoder.width, classes=len(blueprint.classes), **options)
            head.load_state_dict(checkpoint.snapshot.weights)
        except (RuntimeError, TypeError, KeyError) as error:
            raise LosslabError(
                f"The checkpoint does not fit {blueprint.head['_target_']}: {error}"
            ) from error
        return cls(blueprint, head.eval(), checkpoint.snapshot.threshold)

    @torch.no_grad()
    def scores(self, x: Tensor) -> Tensor:
        """Prepared pictures or encoded rows to scores [samples, rows]."""
        parts = (self.head(self.blueprint.encoder.features(part)) for part in x.split(BATCH))
        first = next(parts)
        # Small results kept between the batches' large temporaries would keep those from being reused.
        z = first.new_empty(len(x), first.size(1))
        for place, part in zip(z.split(BATCH), chain([first], parts), strict=True):
            place.copy_(part)
        return z

    def classify(self, x: Tensor) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """The scores, the log-probabilities and the predicted classes."""
        z = self.scores(x)
        log_p = log_probabilities(z.numpy(), self.blueprint.link)
        return z, log_p, decided(z, log_p, self.threshold)

    def score(self, split: Split) -> Scored:
        z, _, predictions = self.classify(split.x)
        return Scored(z.numpy(), predictions, split.y.numpy(), split.rows.numpy())

    def answers(self, scored: Scored) -> Answers:
        return answers_of(scored, self.blueprint.link, self.blueprint.positive)


def log_probabilities(scores: np.ndarray, link: str) -> np.ndarray:
    """Scores [samples, rows] as [classes, samples], in float64."""
    return LINKS[link].log_probabilities(torch.from_numpy(scores).T.contiguous().double()).numpy()


def decided(z: Tensor, log_p: np.ndarray, threshold: float | None) -> np.ndarray:
    """The class with the highest score; or of two, the second where its log-odds reach the threshold."""
    return (
        predicted(z.T).numpy() if threshold is None else (log_p[1] - log_p[0] >= threshold).astype(np.int64)
    )


def answers_of(scored: Scored, link: str, positive: int) -> Answers:
    return Answers(log_probabilities(scored.scores, link), scored.predictions, scored.labels, positive)
