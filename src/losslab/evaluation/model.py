"""A trained model, rebuilt from its checkpoint."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from torch import Tensor, nn

from losslab.data.dataset import Split
from losslab.errors import LosslabError
from losslab.models.links import LINKS, predicted
from losslab.runs.checkpoints import Blueprint, Checkpoint
from losslab.runs.scores import Scored

BATCH = 1000


@dataclass(frozen=True)
class Model:
    blueprint: Blueprint
    head: nn.Module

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
        return cls(blueprint, head.eval())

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

    def score(self, split: Split) -> Scored:
        z = self.scores(split.x)
        return Scored(z.numpy(), predicted(z.T).numpy(), split.y.numpy(), split.rows.numpy())


def log_probabilities(scores: np.ndarray, link: str) -> Tensor:
    """Scores [samples, rows] as [classes, samples], in float64."""
    return LINKS[link].log_probabilities(torch.from_numpy(scores).T.contiguous().double())
