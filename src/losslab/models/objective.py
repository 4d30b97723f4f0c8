"""Each member's own loss, computed once for all the members that share it."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from losslab.models.links import LINKS
from losslab.models.losses import Loss, one_hot


class Objective(nn.Module):
    order: Tensor
    back: Tensor

    def __init__(self, pairings: Sequence[tuple[Loss, str]], classes: int) -> None:
        """One loss and link for each member."""
        super().__init__()
        kinds = torch.tensor([pairings.index(pairing) for pairing in pairings])
        first, counts = kinds.unique(return_counts=True)
        self.pairings, self.counts, self.classes = [pairings[i] for i in first], counts.tolist(), classes
        self.register_buffer("order", kinds.argsort(stable=True))
        self.register_buffer("back", self.order.argsort())

    def forward(self, z: Tensor, y: Tensor) -> Tensor:
        """Scores [members, rows, batch] to each member's loss, summed over the batch."""
        t = one_hot(y, self.classes, z.dtype)
        if len(self.pairings) == 1:
            ((loss, link),) = self.pairings
            return loss(z, t, LINKS[link]).sum(-1)
        parts = zip(self.pairings, z.index_select(0, self.order).split(self.counts), strict=True)
        sums = torch.cat([loss(scores, t, LINKS[link]) for (loss, link), scores in parts]).sum(-1)
        return sums.index_select(0, self.back)
