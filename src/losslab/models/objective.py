"""Each member's own loss, computed once for all the members that share it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from losslab.errors import LosslabError
from losslab.models.links import LINKS
from losslab.models.losses import Loss, one_hot


@dataclass(frozen=True)
class Criterion:
    """Two are equal by their settings, since a user's loss may not say what it depends on."""

    settings: str
    link: str
    loss: Loss = field(compare=False)
    class_weights: Tensor | None = field(compare=False, default=None)  # [classes]

    def check_axes(self, rows: int, classes: int) -> None:
        """Refuse a loss in which one sample, or one member, depends on the scores of the others."""
        generator = torch.Generator().manual_seed(0)
        z, other = 2 * torch.randn(2, 3, rows, classes + 5, generator=generator)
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


class Objective(nn.Module):
    order: Tensor
    back: Tensor
    class_weights: Tensor | None  # [members, classes]

    def __init__(self, criteria: Sequence[Criterion], classes: int) -> None:
        """One criterion for each member."""
        super().__init__()
        kinds = torch.tensor([criteria.index(criterion) for criterion in criteria])
        first, counts = kinds.unique(return_counts=True)
        self.criteria, self.counts, self.classes = [criteria[i] for i in first], counts.tolist(), classes
        self.register_buffer("order", kinds.argsort(stable=True))
        self.register_buffer("back", self.order.argsort())
        weights = [torch.ones(classes) if c.class_weights is None else c.class_weights for c in criteria]
        weighted = any(c.class_weights is not None for c in criteria)
        self.register_buffer("class_weights", torch.stack(weights) if weighted else None)

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        """Scores [members, rows, batch] to each member's loss, summed over the batch."""
        t = one_hot(y, self.classes, z.dtype)
        if len(self.criteria) == 1:
            losses = self.criteria[0].loss(z, t, LINKS[self.criteria[0].link])
        else:
            parts = zip(self.criteria, z.index_select(0, self.order).split(self.counts), strict=True)
            losses = torch.cat([c.loss(scores, t, LINKS[c.link]) for c, scores in parts])
            losses = losses.index_select(0, self.back)
        return (losses if self.class_weights is None else losses * self.class_weights[:, y]).sum(-1)
