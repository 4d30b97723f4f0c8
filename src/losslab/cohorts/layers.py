"""A head's layers for a whole stack, each with its backward pass written out.

Autograd's bookkeeping would take a third of a small model's step. Activations are [members, batch, width],
except that the members may share the input [batch, features].
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from losslab.models import matmul
from losslab.models.matmul import product

aten = torch.ops.aten


@dataclass
class Layer:
    """`forward` keeps what `backward` needs. That fills in the `gradients`, and returns the input's."""

    module: Any  # the first member's, for its settings
    tensors: Mapping[str, Tensor]  # the parameters and buffers, each [members, ...]
    gradients: Mapping[str, Tensor]
    first: bool
    batch_last: bool  # whether the batch axis comes last in the output's memory

    def __post_init__(self) -> None: ...

    def forward(self, x: Tensor, training: bool) -> Tensor:
        raise NotImplementedError

    def backward(self, dy: Tensor) -> Tensor:
        raise NotImplementedError


class Linear(Layer):
    """Computing y.T = W x.T, and not y = x W.T, leaves the batch axis last in memory."""

    def __post_init__(self) -> None:
        self.w, self.dw, bias = self.tensors["weight"], self.gradients["weight"], self.tensors.get("bias")
        self.b = None if bias is None else bias.unsqueeze(2 if self.batch_last else 1)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        w, b = self.w, self.b
        self.x = x = x.expand(len(w), -1, -1) if x.ndim == 2 and not self.batch_last else x
        if not self.batch_last:
            return product(x, w.mT, b)
        if x.ndim == 3:
            return product(w, x.mT, b).mT
        # While the members share their input, their weights are one tall matrix.
        y = product(w.flatten(0, 1), x.T, b if b is None else b.flatten(0, 1))
        return y.view(len(w), -1, len(x)).mT

    def backward(self, dy: Tensor) -> Tensor:
        if self.b is not None:
            torch.sum(dy, 1, dtype=self.b.dtype, out=self.gradients["bias"])
        if self.x.ndim == 2:
            product(dy.mT.flatten(0, 1), self.x, out=self.dw.flatten(0, 1))
        else:
            product(dy.mT, self.x, out=self.dw)
        if self.first:  # nothing needs the gradient of the data
            return dy
        # In the same layout as the input.
        return product(dy, self.w) if self.x.stride(-1) == 1 else product(self.w.mT, dy.mT).mT


class BatchNorm(Layer):
    """Each unit of each member is a channel of its own."""

    def __post_init__(self) -> None:
        names = "weight", "bias", "running_mean", "running_var"
        self.weight, self.bias, *self.running = (self.tensors[name].view(-1) for name in names)

    def forward(self, x: Tensor, training: bool) -> Tensor:
        if training:
            self.tensors["num_batches_tracked"].add_(1)
        self.x, settings = _as_channels(x), (training, self.module.momentum, self.module.eps)
        y, *self.moments = aten.native_batch_norm(self.x, self.weight, self.bias, *self.running, *settings)
        return _as_members(y, len(x))

    def backward(self, dy: Tensor) -> Tensor:
        saved = self.x, self.weight, *self.running, *self.moments
        dx, dw, db = aten.native_batch_norm_backward(
            _as_channels(dy), *saved, True, self.module.eps, [True] * 3
        )
        self.gradients["weight"].view(-1).copy_(dw)
        self.gradients["bias"].view(-1).copy_(db)
        return _as_members(dx, len(dy))


def _as_channels(x: Tensor) -> Tensor:
    return x.transpose(0, 1).flatten(1)  # [batch, members · width]


def _as_members(x: Tensor, members: int) -> Tensor:
    return x.view(len(x), members, -1).transpose(0, 1)


class Dropout(Layer):
    """One mask for all: the one that each member would draw alone."""

    def forward(self, x: Tensor, training: bool) -> Tensor:
        if not training:
            return x
        self.mask = nn.functional.dropout(x.new_ones(x.shape[1:]), self.module.p)
        return x * self.mask

    def backward(self, dy: Tensor) -> Tensor:
        return dy.mul_(self.mask)


# From the module, the output's gradient, the input x and the output y to the input's gradient.
_DERIVATIVES: dict[type, Callable[[Any, Tensor, Tensor, Tensor], Tensor]] = {
    nn.ReLU: lambda _, dy, x, y: aten.threshold_backward.default(dy, y, 0),
    nn.LeakyReLU: lambda m, dy, x, y: aten.leaky_relu_backward.default(dy, x, m.negative_slope, False),
    nn.GELU: lambda m, dy, x, y: aten.gelu_backward.default(dy, x, approximate=m.approximate),
    nn.SiLU: lambda _, dy, x, y: aten.silu_backward.default(dy, x),
    nn.Tanh: lambda _, dy, x, y: aten.tanh_backward.default(dy, y),
    nn.Sigmoid: lambda _, dy, x, y: aten.sigmoid_backward.default(dy, y),
}


class Activation(Layer):
    def forward(self, x: Tensor, training: bool) -> Tensor:
        self.x, self.y = x, self.module.forward(x)
        return self.y

    def backward(self, dy: Tensor) -> Tensor:
        return _DERIVATIVES[type(self.module)](self.module, dy, self.x, self.y)


LAYERS: dict[type, type[Layer]] = {
    nn.Linear: Linear,
    matmul.Linear: Linear,
    nn.BatchNorm1d: BatchNorm,
    nn.Dropout: Dropout,
    **dict.fromkeys(_DERIVATIVES, Activation),
}
