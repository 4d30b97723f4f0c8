"""A loss together with its link and its class weights."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor

from losslab.errors import LosslabError, look_up
from losslab.models.links import LINKS
from losslab.models.losses import Loss, one_hot


def link_for(loss: Loss, link: str) -> str:
    """What a head's `link` comes to under this loss."""
    look_up({"auto": None} | LINKS, link, "link")
    return link if link != "auto" else "sigmoid" if loss.per_output else "softmax"


@dataclass(frozen=True, eq=False)
class Criterion:
    """What a job minimises, apart from its penalty."""

    loss: Loss
    link: str
    class_weights: Tensor | None  # [classes]
    settings: str  # equal for two that compute the same, which a user's loss may not be able to tell

    @property
    def states_gradient(self) -> bool:
        """Whether the loss has a `gradient` that was written for its own `terms`, and not inherited."""
        names = {"gradient", "terms", "__call__"}
        nearest = next(kind for kind in type(self.loss).__mro__ if names & vars(kind).keys())
        return nearest is not Loss and "gradient" in vars(nearest)

    def gradient_is_right(self, outputs: int, classes: int) -> bool:
        """Whether it agrees with autograd, from tiny scores to extreme ones. `terms` may have been edited."""
        z = torch.randn(2, outputs, 64, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
        z *= torch.logspace(-2, 2, 64)
        t, link = one_hot(torch.arange(64) % classes, classes, z.dtype), LINKS[self.link]
        try:
            stated = self.loss.backward(z, t, link)
        except NotImplementedError:
            return False
        with torch.enable_grad():
            (found,) = torch.autograd.grad(self.loss(z.requires_grad_(), t, link).sum(), z)
        return stated.shape == found.shape and torch.allclose(stated, found, 1e-7, 1e-9)

    def check_axes(self, outputs: int, classes: int) -> None:
        """Refuse a loss in which one sample, or one member, depends on the scores of the others."""
        generator = torch.Generator().manual_seed(0)
        z, other = 2 * torch.randn(2, 3, outputs, classes + 5, generator=generator)
        t = one_hot(torch.arange(classes + 5) % classes, classes, z.dtype)

        def losses(scores: Tensor) -> Tensor:
            with torch.random.fork_rng(devices=[]):  # each call as if it were the first
                return copy.deepcopy(self.loss)(scores.clone(), t, LINKS[self.link])

        name, found = type(self.loss).__name__, losses(z)
        hint = "z is [members, classes, batch], so the class axis is -2, as in z.softmax(-2)."
        if found.shape != z[:, 0].shape:
            raise LosslabError(f"{name}.terms must return one term for each class and sample. {hint}")
        for axis, what in [(0, "members"), (-1, "batch")][: 1 + self.loss.per_sample]:
            changed = losses(torch.cat([z.narrow(axis, 0, 2), other.narrow(axis, 2, z.size(axis) - 2)], axis))
            if not torch.allclose(changed.narrow(axis, 0, 2), found.narrow(axis, 0, 2), 1e-4, 1e-5, True):
                meant = " If that is meant, set per_sample = False on the class." if axis else ""
                raise LosslabError(f"{name}.terms mixes values along the {what} axis, {axis}. {hint}{meant}")
