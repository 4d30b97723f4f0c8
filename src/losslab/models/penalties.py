"""L1 and L2 penalties; both together are the elastic net."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor


def weights(parameters: Iterable[Tensor]) -> list[Tensor]:
    """The weight matrices, without biases and batch norm's scales."""
    return [parameter for parameter in parameters if parameter.ndim > 1]


@dataclass(frozen=True)
class Penalty:
    """l1·Σ|w| + l2·Σw² over the weight matrices. An edit belongs in `cohorts.objective.Penalties` too,
    which states the gradient."""

    l1: float = 0.0
    l2: float = 0.0

    def __bool__(self) -> bool:
        return bool(self.l1 or self.l2)

    def __call__(self, parameters: Iterable[Tensor]) -> Tensor:
        matrices = weights(parameters)
        terms = [self.l1 * w.abs().sum() for w in matrices if self.l1]
        terms += [self.l2 * w.square().sum() for w in matrices if self.l2]
        return torch.stack(terms).sum() if terms else matrices[0].new_zeros(())
