"""The losses. z are the scores, p the link's outputs and t the one-hot targets."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from losslab.models.links import CLASSES, LINKS, Link, with_negative_class


@dataclass(eq=False)  # or a subclass with its own __init__ would equal any other of its kind
class Loss(ABC):
    """A new loss defines `terms`."""

    label_smoothing: float = 0.0

    # A loss that judges each output by itself gets a sigmoid under `model.link=auto`, and takes
    # two-class logistic regression's single output as it is. The others get a softmax, and (0, z).
    per_output: ClassVar[bool] = False
    # A loss that is meant to relate a batch's samples to each other, as Dice's does, turns this off.
    per_sample: ClassVar[bool] = True

    @abstractmethod
    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        """Each class's term of the loss. z is [..., classes, batch], and t is [classes, batch]."""

    def __call__(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        """Each sample's loss, [..., batch]."""
        if self.label_smoothing:
            t = (1 - self.label_smoothing) * t + self.label_smoothing / t.size(CLASSES)
        if z.size(CLASSES) == 1 and self.per_output:
            t = t[1:]
        elif z.size(CLASSES) == 1:
            z, link = with_negative_class(z), LINKS["softmax"]
        return self.terms(z, t, link).sum(CLASSES)


class SquaredError(Loss):
    """Σ (p − t)²"""

    per_output = True

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        return (link.p(z) - t) ** 2


class BinaryCrossEntropy(Loss):
    """−Σ [t log p + (1 − t) log(1 − p)]"""

    per_output = True

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        return -t * link.log_p(z) - (1 - t) * link.log_not_p(z)


class CrossEntropy(Loss):
    """−log of the true class's probability"""

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        return -t * link.log_probabilities(z)


class Hinge(Loss):
    """Σ max(0, z − z_true + 1), over the wrong classes"""

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        z_true = (t * z).sum(CLASSES, keepdim=True)
        return (1 - t) * torch.relu(z - z_true + 1)


LOSSES: dict[str, type[Loss]] = {
    "mse": SquaredError,
    "bce": BinaryCrossEntropy,
    "ce": CrossEntropy,
    "hinge": Hinge,
}


def one_hot(y: Tensor, classes: int, dtype: torch.dtype) -> Tensor:
    """Labels [batch] as targets [classes, batch]."""
    return torch.zeros(classes, len(y), dtype=dtype, device=y.device).scatter_(0, y[None], 1)
