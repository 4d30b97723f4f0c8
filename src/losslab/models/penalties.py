"""L1 and L2 penalties; both together are the elastic net."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


def weights(head: nn.Module) -> list[Tensor]:
    """The weight matrices, without biases and batch norm's scales."""
    return [parameter for parameter in head.parameters() if parameter.ndim > 1]


@dataclass(frozen=True)
class Penalty:
    l1: float = 0.0
    l2: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.l1 or self.l2)

    def __call__(self, head: nn.Module) -> Tensor:
        terms = [self.l1 * w.abs().sum() for w in weights(head) if self.l1]
        terms += [self.l2 * w.square().sum() for w in weights(head) if self.l2]
        return torch.stack(terms).sum()
