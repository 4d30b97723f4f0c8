"""Means over an epoch, kept on the device until it ends: logging each step would double a step's cost."""

from collections import defaultdict

import torch
import torch.distributed as dist
from torch import Tensor


class Tally:
    def __init__(self) -> None:
        self.sums: dict[str, list[Tensor]] = defaultdict(list)
        self.counts: dict[str, int] = defaultdict(int)

    def __contains__(self, name: str) -> bool:
        return name in self.sums

    def add(self, name: str, sums: Tensor, count: int) -> None:
        """`sums` holds each member's sum over `count` samples."""
        self.sums[name].append(sums.detach())
        self.counts[name] += count

    def means(self, across_processes: bool = False) -> dict[str, list[float]]:
        """For each name, one mean a member."""
        own = {
            name: (torch.stack(sums).cpu().double().sum(0), self.counts[name])
            for name, sums in self.sums.items()
        }
        shares = [own] * (dist.get_world_size() if across_processes else 1)
        if across_processes:
            dist.all_gather_object(shares, own)
        return {
            name: (
                torch.stack([s[name][0] for s in shares]).sum(0) / sum(s[name][1] for s in shares)
            ).tolist()
            for name in own
        }
