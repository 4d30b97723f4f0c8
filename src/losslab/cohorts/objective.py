"""Each member's own loss, computed once for all the members that share it."""

from collections.abc import Sequence

import torch
from torch import Tensor

from losslab.models.criterion import Criterion
from losslab.models.links import LINKS
from losslab.models.losses import one_hot


class Objective:
    def __init__(self, criteria: Sequence[Criterion], classes: int, device: torch.device) -> None:
        """One criterion for each member."""
        settings = [criterion.settings for criterion in criteria]
        kinds = torch.tensor([settings.index(setting) for setting in settings])
        first, counts = kinds.unique(return_counts=True)
        self.criteria, self.counts, self.classes = [criteria[i] for i in first], counts.tolist(), classes
        self.order = kinds.argsort(stable=True).to(device)  # brings those that share a loss together
        self.back = self.order.argsort()
        weights = [torch.ones(classes) if c.class_weights is None else c.class_weights for c in criteria]
        weighted = any(criterion.class_weights is not None for criterion in criteria)
        self.class_weights = torch.stack(weights).to(device) if weighted else None  # [members, classes]

    def __call__(self, z: Tensor, y: Tensor) -> Tensor:
        """Scores [members, outputs, batch] to each member's loss, summed over the batch."""
        t = one_hot(y, self.classes, z.dtype)
        if len(self.criteria) == 1:
            losses = self.criteria[0].loss(z, t, LINKS[self.criteria[0].link])
        else:
            parts = zip(self.criteria, z.index_select(0, self.order).split(self.counts), strict=True)
            losses = torch.cat([c.loss(scores, t, LINKS[c.link]) for c, scores in parts])
            losses = losses.index_select(0, self.back)
        return (losses if self.class_weights is None else losses * self.class_weights[:, y]).sum(-1)
