"""The losses. z are the scores, p the link's outputs and t the one-hot targets."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import torch
from torch import Tensor, nn

from losslab.models.links import CLASSES, LINKS, Link, Sigmoid, Softmax, with_negative_class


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
        """Each class's term of the loss. z is [..., classes, batch], and t is [classes, batch]. For the
        losses in this file t can also have the axis of members, so they go by `CLASSES`."""

    def gradient(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        """The derivative of the terms' sum with respect to z. It is optional: the cohort engine is faster
        with it, and takes autograd without it."""
        raise NotImplementedError

    def __call__(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        """Each sample's loss, [..., batch]."""
        return self.terms(*self._arguments(z, t, link)).sum(CLASSES)

    def backward(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        """The derivative of each sample's loss, in the shape of z."""
        dz = self.gradient(*self._arguments(z, t, link))
        return dz[..., -1:, :] if z.size(CLASSES) == 1 else dz

    def _arguments(self, z: Tensor, t: Tensor, link: Link) -> tuple[Tensor, Tensor, Link]:
        if self.label_smoothing:
            t = (1 - self.label_smoothing) * t + self.label_smoothing / t.size(CLASSES)
        if z.size(CLASSES) > 1:
            return z, t, link
        return (z, t[..., 1:, :], link) if self.per_output else (with_negative_class(z), t, LINKS["softmax"])


class SquaredError(Loss):
    """Σ (p − t)²"""

    per_output = True

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        return (link.p(z) - t) ** 2

    def gradient(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        p = link.p(z)
        return link.backward(p, 2 * (p - t))


class BinaryCrossEntropy(Loss):
    """−Σ [t log p + (1 − t) log(1 − p)]"""

    per_output = True

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        return -t * link.log_p(z) - (1 - t) * link.log_not_p(z)

    def gradient(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        if isinstance(link, Softmax):
            return link.backward_of_logs(z, -t, t - 1)
        return link.p(z) - t


class CrossEntropy(Loss):
    """−log of the true class's probability"""

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        return -t * link.log_probabilities(z)

    def gradient(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        if isinstance(link, Sigmoid):  # whose probabilities are p / Σp
            return (link.log_probabilities(z).exp() - t) * link.p(-z)
        return link.p(z) - t


class Hinge(Loss):
    """Σ max(0, z − z_true + 1), over the wrong classes"""

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        z_true = (t * z).sum(CLASSES, keepdim=True)
        return (1 - t) * torch.relu(z - z_true + 1)

    def gradient(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        violated = self.terms(z, t, link).sign()  # 1 for each wrong class within the margin
        return violated - t * violated.sum(CLASSES, keepdim=True)


class SquaredHinge(Hinge):
    """Σ max(0, z − z_true + 1)², over the wrong classes"""

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        return super().terms(z, t, link) ** 2


class Squentropy(CrossEntropy):
    """Cross-entropy, plus the mean square of the wrong classes' scores"""

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        return super().terms(z, t, link) + (1 - t) * z**2 / (t.size(CLASSES) - 1)

    def gradient(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        return super().gradient(z, t, link) + (1 - t) * z * (2 / (t.size(CLASSES) - 1))


@dataclass(eq=False)
class Focal(Loss):
    """−(1 − p)^γ log p, of the true class"""

    gamma: float = 2.0

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        log_p = link.log_probabilities(z)
        doubt = (-log_p.expm1()).clamp(min=1e-20)  # 1 − p; at zero a γ below 1 has an infinite slope
        return -t * doubt**self.gamma * log_p


class AbsoluteError(Loss):
    """Σ |p − t|"""

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        return (link.log_probabilities(z).exp() - t).abs()


@dataclass(eq=False)
class GeneralizedCrossEntropy(Loss):
    """(1 − p^q) / q, of the true class"""

    q: float = 0.7

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        return -t * (self.q * link.log_probabilities(z)).expm1() / self.q


@dataclass(eq=False)
class SymmetricCrossEntropy(Loss):
    """−α Σ t log p − β Σ p log t, where a t of 0 counts as 0.0001"""

    alpha: float = 0.01
    beta: float = 1.0

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        log_p = link.log_probabilities(z)
        return -self.alpha * t * log_p - self.beta * log_p.exp() * t.clamp(min=1e-4).log()


@dataclass(eq=False)
class ForwardCorrection(Loss):
    """−log (p T), of the given label. T[i][j] is the chance that a sample of class i is labelled j."""

    transition: Sequence[Sequence[float]] | None = None  # by default no label is wrong

    def terms(self, z: Tensor, t: Tensor, link: Link) -> Tensor:
        log_p = link.log_probabilities(z)
        if self.transition is None:
            return -t * log_p
        log_t = _logarithms(tuple(map(tuple, self.transition)), z.dtype, z.device)  # [true, labelled, 1]
        return -t * (log_p.unsqueeze(CLASSES) + log_t).logsumexp(CLASSES - 1)


@lru_cache(maxsize=16)  # so that no step copies the matrix to a GPU
def _logarithms(matrix: tuple[tuple[float, ...], ...], dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.tensor(matrix, dtype=dtype, device=device).log().clamp(min=-1e30)[..., None]


LOSSES: dict[str, type[Loss]] = {
    "mse": SquaredError,
    "bce": BinaryCrossEntropy,
    "ce": CrossEntropy,
    "hinge": Hinge,
    "squared_hinge": SquaredHinge,
    "squentropy": Squentropy,
    "focal": Focal,
    "mae": AbsoluteError,
    "gce": GeneralizedCrossEntropy,
    "sce": SymmetricCrossEntropy,
    "forward": ForwardCorrection,
}


def state_of(loss: Loss) -> nn.Module:
    """The loss's own parameters and layers, as a module that can be trained, moved and saved."""
    state = nn.Module()

    def collect(name: str, value: object) -> None:
        if isinstance(value, nn.Parameter | nn.Module):
            setattr(state, name.replace(".", "_"), value)
        elif isinstance(value, dict | list | tuple):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                collect(f"{name}_{key}", item)

    collect("", {"loss": loss} if isinstance(loss, nn.Module) else vars(loss))
    return state


def one_hot(y: Tensor, classes: int, dtype: torch.dtype) -> Tensor:
    """Labels [..., batch] as targets [..., classes, batch]."""
    t = y.new_zeros((*y.shape[:-1], classes, y.size(-1)), dtype=dtype)
    return t.scatter_(CLASSES, y.unsqueeze(CLASSES), 1)
