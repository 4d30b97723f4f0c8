"""Each member's means over an epoch. They stay on the device until it ends, so no step waits for a copy."""

from collections import defaultdict

import torch
from torch import Tensor

from losslab.models.links import predicted

SCORES_HELD = 30_000  # small batches' hits are counted together


class EpochMeans:
    def __init__(self) -> None:
        self.sums: dict[str, list[Tensor]] = defaultdict(list)
        self.counts: dict[str, int] = defaultdict(int)
        self.uncounted: list[tuple[Tensor, Tensor]] = []

    def add(self, name: str, sums: Tensor, count: int) -> None:
        """`sums` holds each member's sum over `count` samples."""
        self.sums[name].append(sums.detach())
        self.counts[name] += count

    def add_scores(self, z: Tensor, y: Tensor) -> None:
        self.uncounted.append((z.detach(), y))
        if len(self.uncounted) * z.numel() >= SCORES_HELD:
            self._count_hits()

    def _count_hits(self) -> None:
        if self.uncounted:
            z, y = (torch.cat(parts, -1) for parts in zip(*self.uncounted, strict=True))
            self.add("train/acc", (predicted(z) == y).sum(-1), len(y))
            self.uncounted.clear()

    def by_member(self) -> list[dict[str, float]]:
        self._count_hits()
        means = [torch.stack(self.sums[name]).cpu().double().sum(0) / self.counts[name] for name in self.sums]
        return [dict(zip(self.sums, values, strict=True)) for values in torch.stack(means, 1).tolist()]
