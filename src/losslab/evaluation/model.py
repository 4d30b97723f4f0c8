"""A trained model, rebuilt from its checkpoint."""

import math
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from losslab.data.dataset import Split
from losslab.data.pixels import Pixels
from losslab.errors import LosslabError
from losslab.evaluation.metrics import Answers
from losslab.models.heads import HEADS
from losslab.models.links import LINKS, predicted
from losslab.runs.checkpoints import Checkpoint, ModelSpec
from losslab.runs.scores import Scored

BATCH = 1000

T = TypeVar("T")


@dataclass(frozen=True)
class Model:
    """A head with its preprocessing, classes and threshold."""

    spec: ModelSpec
    head: nn.Module
    threshold: float | None = None

    @classmethod
    def restore(cls, checkpoint: Checkpoint, make_head: Callable[..., nn.Module] | None = None) -> "Model":
        """A user's own head needs `make_head`, which takes `features` and `classes`."""
        spec = checkpoint.spec
        try:
            make_head = make_head or partial(HEADS[spec.head["_target_"]], **spec.head_options)
            with torch.random.fork_rng(devices=[]):
                head = make_head(features=spec.encoder.width, classes=len(spec.classes))
            head.load_state_dict(checkpoint.snapshot.weights)
        except (RuntimeError, TypeError, KeyError) as error:
            raise LosslabError(f"The checkpoint does not fit {spec.head['_target_']}: {error}") from error
        return cls(spec, head.eval(), checkpoint.snapshot.threshold)

    @torch.no_grad()
    def scores(self, x: Tensor) -> Tensor:
        """Prepared pictures or encoded rows to scores [samples, outputs]."""
        parts = (self.head(self.spec.encoder.features(part)) for part in x.split(BATCH))
        first = next(parts)
        # Small results kept between the batches' large temporaries would keep those from being reused.
        z = first.new_empty(len(x), first.size(1))
        for place, part in zip(z.split(BATCH), chain([first], parts), strict=True):
            place.copy_(part)
        return z

    def classify(self, x: Tensor) -> tuple[Tensor, np.ndarray, np.ndarray]:
        """The scores, the log-probabilities and the predicted classes."""
        z = self.scores(x)
        log_p = log_probabilities(z.numpy(), self.spec.link)
        return z, log_p, decided(z, log_p, self.threshold)

    def score(self, split: Split) -> Scored:
        z, _, predictions = self.classify(split.x)
        return Scored(z.numpy(), predictions, split.y.numpy(), split.rows.numpy())

    def answers(self, scored: Scored) -> Answers:
        return answers_of(scored, self.spec.link, self.spec.positive)


def for_each(models: Sequence[Model], read: Callable[[ModelSpec], T]) -> Iterator[T]:
    """Each model's input. Pictures stay bytes until a model takes them, and so are read only once; a
    table's rows are encoded as they are read."""
    yield (first := read(models[0].spec))
    for model in models[1:]:
        yield first if isinstance(model.spec.encoder, Pixels) else read(model.spec)


def classify_together(models: Sequence[Model], inputs: Iterable[Tensor]) -> tuple[np.ndarray, np.ndarray]:
    """The logarithms of the models' mean probabilities, and the classes that those predict. Each model has
    its own preprocessing, and so its own `inputs`."""
    found = (model.classify(x)[1:] for model, x in zip(models, inputs, strict=True))
    log_p, predictions = next(found)
    if len(models) == 1:
        return log_p, predictions
    log_p = reduce(np.logaddexp, (other for other, _ in found), log_p) - math.log(len(models))
    return log_p, decided(torch.from_numpy(log_p).T, log_p, common_threshold(models))


def common_threshold(models: Sequence[Model]) -> float | None:
    thresholds = [model.threshold for model in models if model.threshold is not None]
    return statistics.fmean(thresholds) if thresholds else None


def log_probabilities(scores: np.ndarray, link: str) -> np.ndarray:
    """Scores [samples, outputs] as [classes, samples], in float64."""
    return LINKS[link].log_probabilities(torch.from_numpy(scores).T.contiguous().double()).numpy()


def decided(z: Tensor, log_p: np.ndarray, threshold: float | None) -> np.ndarray:
    """The class with the highest score; or of two, the second where its log-odds reach the threshold."""
    return (
        predicted(z.T).numpy() if threshold is None else (log_p[1] - log_p[0] >= threshold).astype(np.int64)
    )


def answers_of(scored: Scored, link: str, positive: int) -> Answers:
    return Answers(log_probabilities(scored.scores, link), scored.predictions, scored.labels, positive)
