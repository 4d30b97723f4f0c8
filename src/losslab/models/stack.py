"""Several heads of one shape, run on one batch as if they were a single model."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from losslab.models.heads import HEADS
from losslab.models.products import affine, stacked


class Stack(nn.Module):
    """The heads stay ordinary modules: their weights are stacked anew in each forward pass."""

    def __init__(self, heads: Sequence[nn.Module]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(heads)
        layers = zip(*(head.children() for head in heads), strict=True)
        self.layers = list(layers) if type(heads[0]) in HEADS.values() else []

    def forward(self, x: Tensor) -> Tensor:
        """Features [batch, features] to scores [members, rows, batch]."""
        if not self.layers:  # a user's own head
            return stacked([head(x).T for head in self.heads])
        x = x.T[None]  # [1, features, batch], shared by all members
        for layers in self.layers:
            layer = layers[0]
            if isinstance(layer, nn.Linear):
                x = _linear(layers, x)
            elif isinstance(layer, nn.Dropout):
                x = x * layer(torch.ones_like(x[0])) if self.training else x  # one mask for all
            else:  # an activation; or batch norm, which takes this layout and is never in a cohort
                x = layer(x)
        return x


def _linear(layers: Sequence[nn.Linear], x: Tensor) -> Tensor:
    members, outputs = len(layers), layers[0].out_features
    # While the members share their input, their layers are one tall matrix.
    shape = (len(x), members * outputs // len(x), -1)
    w = stacked([layer.weight for layer in layers]).view(shape)
    b = None if layers[0].bias is None else stacked([layer.bias for layer in layers]).view(shape)
    return affine(w, x, b).view(members, outputs, x.size(-1))
