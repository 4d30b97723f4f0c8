"""Each member's means over an epoch. They stay on the device until it ends, so no step waits for a copy."""

from collections import defaultdict

import torch
from torch import Tensor

from losslab.cohorts.objective import Objective
from losslab.models.links import CLASSES, predicted

SCORES_HELD = 100_000  # many steps' scores are judged together, in fewer and larger operations


class EpochMeans:
    def __init__(self, objective: Objective) -> None:
        self.objective = objective
        self.sums: dict[str, list[Tensor]] = defaultdict(list)
        self.counts: dict[str, int] = defaultdict(int)
        self.held: list[tuple[Tensor, Tensor]] = []

    def add(self, name: str, sums: Tensor, count: int) -> None:
        """`sums` holds each member's sum over `count` samples."""
        self.sums[name].append(sums)
        self.counts[name] += count

    def add_scores(self, z: Tensor, y: Tensor, losses: Tensor | None) -> None:
        if losses is not None:
            self.add("train/loss", losses, y.size(-1))
        self.held.append((z, y))
        if len(self.held) * z.numel() >= SCORES_HELD:
            self._judge()

    def _judge(self) -> None:
        if self.held:
            z, y = (torch.cat(parts, -1) for parts in zip(*self.held, strict=True))
            if self.objective.closed:
                self.add("train/loss", self.objective.losses(z, y), y.size(-1))
            self.add("train/acc", _hits(z, y).sum(-1), y.size(-1))
            self.held.clear()

    def by_member(self) -> list[dict[str, float]]:
        self._judge()
        means = [torch.stack(self.sums[name]).cpu().double().sum(0) / self.counts[name] for name in self.sums]
        return [dict(zip(self.sums, values, strict=True)) for values in torch.stack(means, 1).tolist()]


def _hits(z: Tensor, y: Tensor) -> Tensor:
    """`predicted(z) == y` in a quarter of the time, since finding a maximum is far faster than its place.
    The classes are numbered C, C − 1, ..., 1, so that of equal scores the first has the highest number."""
    if (classes := z.size(CLASSES)) == 1:
        return predicted(z) == y
    numbers = torch.arange(classes, 0, -1, dtype=z.dtype, device=z.device)[:, None]
    return z.clone().eq_(z.amax(CLASSES, keepdim=True)).mul_(numbers).amax(CLASSES) == classes - y
