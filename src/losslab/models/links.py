"""Links turn scores z into outputs p.

Scores are [..., classes, batch] throughout, so one definition serves a model and a cohort of them.
With the classes last, softmax and its gradient run several times slower on a CPU.
"""

import math
from abc import ABC, abstractmethod

import torch
import torch.nn.functional as F
from torch import Tensor

CLASSES = -2  # the axis of the classes


class Link(ABC):
    """A new link defines `p`, and the logarithms too where it has safer formulas for them."""

    @abstractmethod
    def p(self, z: Tensor) -> Tensor: ...

    def log_p(self, z: Tensor) -> Tensor:
        return self.p(z).log()

    def log_not_p(self, z: Tensor) -> Tensor:
        """log(1 − p)"""
        return torch.log1p(-self.p(z))

    def log_probabilities(self, z: Tensor) -> Tensor:
        """The outputs as a distribution over the classes."""
        return z.log_softmax(CLASSES)


class Identity(Link):
    """p = z"""

    def p(self, z: Tensor) -> Tensor:
        return z


class Sigmoid(Link):
    """p = 1 / (1 + exp(−z)), for each output by itself"""

    def p(self, z: Tensor) -> Tensor:
        return z.sigmoid()

    def log_p(self, z: Tensor) -> Tensor:
        return F.logsigmoid(z)

    def log_not_p(self, z: Tensor) -> Tensor:
        return F.logsigmoid(-z)

    def log_probabilities(self, z: Tensor) -> Tensor:
        if z.size(CLASSES) == 1:
            return with_negative_class(z).log_softmax(CLASSES)
        return self.log_p(z).log_softmax(CLASSES)  # log(p / Σp)


class Softmax(Link):
    """p = exp(z) / Σ exp(z)"""

    def p(self, z: Tensor) -> Tensor:
        return z.softmax(CLASSES)

    def log_p(self, z: Tensor) -> Tensor:
        return z.log_softmax(CLASSES)

    def log_not_p(self, z: Tensor) -> Tensor:
        # 1 − p loses its digits as p nears 1. At most one class can be there; for it, sum the others.
        log_p = self.log_p(z)
        dominant = log_p > math.log(0.75)
        others = log_p.masked_fill(dominant, -math.inf)
        return torch.where(dominant, others.logsumexp(CLASSES, keepdim=True), torch.log1p(-others.exp()))


LINKS: dict[str, Link] = {"sigmoid": Sigmoid(), "softmax": Softmax(), "identity": Identity()}


def with_negative_class(z: Tensor) -> Tensor:
    """A single output z as the two scores (0, z)."""
    return torch.cat([torch.zeros_like(z), z], CLASSES)


def predicted(z: Tensor) -> Tensor:
    """The predicted classes, [..., batch]. They come from scores, as sigmoids saturate into ties."""
    if z.size(CLASSES) == 1:
        return (z.squeeze(CLASSES) >= 0).long()
    return z.max(CLASSES).indices  # argmax is 20 times slower along this axis
