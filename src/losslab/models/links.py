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

    def backward(self, p: Tensor, dp: Tensor) -> Tensor:
        """The chain rule: a gradient with respect to p, as one with respect to z."""
        raise NotImplementedError


class Identity(Link):
    """p = z"""

    def p(self, z: Tensor) -> Tensor:
        return z

    def backward(self, p: Tensor, dp: Tensor) -> Tensor:
        return dp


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

    def backward(self, p: Tensor, dp: Tensor) -> Tensor:
        return dp * p * (1 - p)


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

    def backward(self, p: Tensor, dp: Tensor) -> Tensor:
        return p * (dp - (p * dp).sum(CLASSES, keepdim=True))

    def backward_of_logs(self, z: Tensor, d_log_p: Tensor, d_log_not_p: Tensor) -> Tensor:
        """The chain rule for log p and log(1 − p), which never divides by a 1 − p near zero."""
        p = self.p(z)
        dominant = p.clone().gt_(0.75)  # as 0 or 1, since arithmetic is faster than masks
        small = torch.addcmul(p, p, dominant, value=-1)
        g = torch.addcdiv(d_log_p, d_log_not_p * small, small - 1)  # all but the dominant class's log(1 − p)
        # That one's derivative is the softmax of the other classes, minus p.
        weight = (d_log_not_p * dominant).sum(CLASSES, keepdim=True)
        others = self.p(z.add(dominant, alpha=torch.finfo(z.dtype).min / 2))
        total = g.sum(CLASSES, keepdim=True) + weight
        return g.addcmul_(others, weight).addcmul_(p, total, value=-1)


LINKS: dict[str, Link] = {"sigmoid": Sigmoid(), "softmax": Softmax(), "identity": Identity()}


def with_negative_class(z: Tensor) -> Tensor:
    """A single output z as the two scores (0, z)."""
    return torch.cat([torch.zeros_like(z), z], CLASSES)


def predicted(z: Tensor) -> Tensor:
    """The predicted classes, [..., batch]. They come from scores, as sigmoids saturate into ties."""
    if z.size(CLASSES) == 1:
        return (z.squeeze(CLASSES) >= 0).long()
    return z.max(CLASSES).indices  # argmax is 20 times slower along this axis
