"""Several heads of one shape, run on one batch as if they were a single model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from losslab.models.heads import HEADS
from losslab.models.products import affine, stacked


def stackable(head: nn.Module) -> bool:
    return type(head) in HEADS.values() and not any(isinstance(m, nn.BatchNorm1d) for m in head.children())


class Stack(nn.Module):
    """The heads stay ordinary modules: their weights are stacked anew in each forward pass."""

    def __init__(self, heads: Sequence[nn.Module]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(heads)
        layers = zip(*(head.children() for head in heads), strict=True)
        self.layers = list(layers) if stackable(heads[0]) else []

    def forward(self, x: Tensor) -> Tensor:
        """Features [batch, features] to scores [members, rows, batch]."""
        if not self.layers:
            return stacked([head(x).T for head in self.heads])
        x = x.T[None]  # [1, features, batch], shared by all members
        for layers in self.layers:
            layer = layers[0]
            if isinstance(layer, nn.Linear):
                x = _linear(layers, x)
            elif isinstance(layer, nn.Dropout):
                x = x * layer(torch.ones_like(x[0])) if self.training else x  # one mask for all
            else:
                x = layer(x)
        return x


def _linear(layers: Sequence[nn.Linear], x: Tensor) -> Tensor:
    members, outputs = len(layers), layers[0].out_features
    # While the members share their input, their layers are one tall matrix.
    shape = (len(x), members * outputs // len(x), -1)
    w = stacked([layer.weight for layer in layers]).view(shape)
    b = None if layers[0].bias is None else stacked([layer.bias for layer in layers]).view(shape)
    return affine(w, x, b).view(members, outputs, x.size(-1))
