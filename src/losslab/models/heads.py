"""Heads map features [batch, features] to scores [batch, outputs], and name their link."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from losslab.errors import look_up
from losslab.models.matmul import Linear

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
}
INITS: dict[str, Callable[[Tensor], Tensor]] = {
    "zeros": nn.init.zeros_,
    "kaiming": partial(nn.init.kaiming_normal_, nonlinearity="relu"),
    "xavier": nn.init.xavier_uniform_,
}


def linear(inputs: int, outputs: int, bias: bool, init: str) -> nn.Linear:
    layer = Linear(inputs, outputs, bias)
    if init != "default":
        look_up(INITS, init, "init")(layer.weight)
        if bias:
            nn.init.zeros_(layer.bias)
    return layer


class Logistic(nn.Sequential):
    """Linear scores for a sigmoid: one output for two classes, else one for each class."""

    link = "sigmoid"

    def __init__(self, features: int, classes: int, bias: bool = True, init: str = "default") -> None:
        super().__init__(linear(features, 1 if classes == 2 else classes, bias, init))

    def forward(self, x: Tensor) -> Tensor:
        return self[0](x)


class Softmax(nn.Sequential):
    """Linear scores for a softmax."""

    link = "softmax"

    def __init__(self, features: int, classes: int, bias: bool = True, init: str = "default") -> None:
        super().__init__(linear(features, classes, bias, init))

    def forward(self, x: Tensor) -> Tensor:
        return self[0](x)


class MLP(nn.Sequential):
    """Hidden layers, then linear scores."""

    def __init__(
        self,
        features: int,
        classes: int,
        hidden: Sequence[int] = (256, 256),
        activation: str = "relu",
        dropout: float = 0.0,
        batch_norm: bool = False,
        bias: bool = True,
        init: str = "default",
        link: str = "auto",
    ) -> None:
        super().__init__()
        self.link = link
        for width in hidden:
            self.append(linear(features, width, bias, init))
            if batch_norm:
                self.append(nn.BatchNorm1d(width))
            self.append(look_up(ACTIVATIONS, activation, "activation")())
            if dropout:
                self.append(nn.Dropout(dropout))
            features = width
        self.append(linear(features, classes, bias, init))

    def forward(self, x: Tensor) -> Tensor:
        for layer in self:
            x = layer(x)
        return x


@torch.no_grad()
def start_at_prior(head: nn.Module, classes: int) -> float:
    """Lower the output biases by ln(C − 1), so that each sigmoid starts near 1/C. Returns the change.

    From ½, the quickest way to cut the squared error is to push all outputs down. They overshoot into
    the sigmoid's flat tail, and stay there. Softmax and hinge do not notice a shift of all scores.
    """
    if getattr(head, "link", "auto") not in ("auto", "sigmoid"):
        return 0.0
    *_, last = [None, *(layer for layer in head.modules() if isinstance(layer, nn.Linear))]
    if last is None or last.bias is None or last.out_features != classes or last.bias.abs().max() > 1:
        return 0.0  # a user's head has no such layer, or has set the biases itself
    last.bias.sub_(math.log(classes - 1))
    return -math.log(classes - 1)


# The built-in heads by their `_target_`. Loading a checkpoint looks its head up here, and imports nothing.
HEADS: dict[str, Callable[..., nn.Module]] = {
    f"{__name__}.{head.__name__}": head for head in (Logistic, Softmax, MLP)
}
