"""Heads as training sees them: features [batch, features] to scores [members, rows, batch].

`Single` holds one head of any kind. `Stack` holds several built-in heads of one shape, and makes the
work of a step a few large operations, however many they are.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from losslab.models.heads import HEADS
from losslab.models.products import affine

State = dict[str, Any]  # an optimiser's, for one parameter


def _scores(layers: Iterable[nn.Module], parameters: Iterable[Tensor], x: Tensor, training: bool) -> Tensor:
    """Run a built-in head's layers, taking the linear ones' parameters from `parameters` in turn."""
    given = iter(parameters)
    x = x.T  # [features, batch]; stacked parameters make it [members, features, batch]
    for layer in layers:
        if isinstance(layer, nn.Linear):
            x = affine(next(given), x, None if layer.bias is None else next(given))
        elif isinstance(layer, nn.Dropout):
            x = x * layer(x.new_ones(x.shape[-2:])) if training else x  # one mask for all
        elif isinstance(layer, nn.BatchNorm1d):  # never stacked
            x = layer(x.unsqueeze(0)).squeeze(0)
        else:
            x = layer(x)
    return x


class Single(nn.Module):
    def __init__(self, head: nn.Module) -> None:
        super().__init__()
        self.head, self.built_in = head, type(head) in HEADS.values()
        self.layers = list(head.children())
        linear = [layer for layer in self.layers if isinstance(layer, nn.Linear)]
        self.tensors = [parameter for layer in linear for parameter in layer.parameters()]

    def forward(self, x: Tensor) -> Tensor:
        if not self.built_in:
            return self.head(x.clone()).T[None]  # it may write to x, which can be a view of several batches
        return _scores(self.layers, self.tensors, x, self.training).unsqueeze(0)

    def by_member(self) -> list[Sequence[Tensor]]:
        """Each member's parameters, for terms of the loss."""
        return [list(self.parameters())]

    def gradients(self) -> list[Tensor]:
        """Each parameter's, as [members, values]."""
        return [p.grad.reshape(1, -1) for p in self.parameters() if p.grad is not None]

    def groups(self, sizes: Sequence[int]) -> list[list[Tensor]]:
        """What the optimiser updates, for runs of members of these sizes."""
        return [list(self.parameters())]

    def before_step(self) -> None:
        pass

    def split_state(self, state: State, members: int) -> list[State]:
        return [state]

    def join_states(self, states: Sequence[State]) -> State:
        return states[0]


class Stack(nn.Module):
    """Each parameter is one tensor [members, ...]. The heads and the optimiser hold views of it."""

    def __init__(self, heads: Sequence[nn.Module]) -> None:
        super().__init__()
        self.heads, self.layers = list(heads), list(heads[0].children())
        alike = zip(*(head.parameters() for head in heads), strict=True)
        self.tensors = [nn.Parameter(torch.stack(parameters).detach()) for parameters in alike]
        self.registered = nn.ParameterList(self.tensors)  # which is slow to iterate over

    def forward(self, x: Tensor) -> Tensor:
        return _scores(self.layers, self.tensors, x, self.training)

    def by_member(self) -> list[Sequence[Tensor]]:
        return list(zip(*(tensor.unbind() for tensor in self.tensors), strict=True))

    def gradients(self) -> list[Tensor]:
        return [tensor.grad.flatten(1) for tensor in self.tensors if tensor.grad is not None]

    def groups(self, sizes: Sequence[int]) -> list[list[Tensor]]:
        """The views are made here, when the tensors have their final device and type."""
        for head, views in zip(self.heads, self.by_member(), strict=True):
            for parameter, view in zip(head.parameters(), views, strict=True):
                parameter.data = view.data
        self.sizes, self.views = sizes, [tensor.data.split(sizes) for tensor in self.tensors]
        return [list(group) for group in zip(*self.views, strict=True)]

    def before_step(self) -> None:
        """Move the gradients to the views."""
        for tensor, views in zip(self.tensors, self.views, strict=True):
            for view, gradient in zip(views, tensor.grad.split(self.sizes), strict=True):  # type: ignore[union-attr]
                view.grad = gradient
            tensor.grad = None

    def split_state(self, state: State, members: int) -> list[State]:
        return [
            {key: value if key == "step" else value[i] for key, value in state.items()}
            for i in range(members)
        ]

    def join_states(self, states: Sequence[State]) -> State:
        """A member that diverged has stopped counting its steps."""
        return {
            key: (max if key == "step" else torch.stack)([state[key] for state in states])
            for key in states[0]
        }
