"""Means over an epoch, kept on the device until it ends: logging each step would double a step's cost."""

from collections import defaultdict

import torch
import torch.distributed as dist
from torch import Tensor

from losslab.models.links import predicted

SCORES_HELD = 30_000  # small batches' hits are counted together


class Tally:
    def __init__(self) -> None:
        self.sums: dict[str, list[Tensor]] = defaultdict(list)
        self.counts: dict[str, int | Tensor] = defaultdict(int)
        self.uncounted: list[tuple[Tensor, Tensor]] = []

    def __contains__(self, name: str) -> bool:
        return name in self.sums

    def add(self, name: str, sums: Tensor, count: int | Tensor) -> None:
        """`sums` holds each member's sum over `count` samples."""
        self.sums[name].append(sums.detach())
        self.counts[name] = self.counts[name] + count

    def add_scores(self, z: Tensor, y: Tensor) -> None:
        self.uncounted.append((z.detach(), y))
        if len(self.uncounted) * z.numel() >= SCORES_HELD:
            self._count_hits()

    def _count_hits(self) -> None:
        if self.uncounted:
            z, y = (torch.cat(parts, -1) for parts in zip(*self.uncounted, strict=True))
            self.add("acc", (predicted(z) == y).sum(-1), len(y))
            self.uncounted.clear()

    def means(self, across_processes: bool = False) -> dict[str, list[float]]:
        """For each name, as in train/loss, one mean a member."""
        self._count_hits()
        own = {
            name: (torch.stack(s).cpu().double().sum(0), torch.as_tensor(self.counts[name]).cpu())
            for name, s in self.sums.items()
        }
        shares = [own] * (dist.get_world_size() if across_processes else 1)
        if across_processes:
            dist.all_gather_object(shares, own)
        means = {}
        for name in own:
            sums, counts = zip(*(share[name] for share in shares), strict=True)
            means[f"train/{name}"] = (
                torch.stack(sums).sum(0) / torch.stack(counts).sum(0).clamp(min=1)
            ).tolist()
        return means
