"""Several heads of one shape as one model: a step is a few large operations, however many they are."""

from collections.abc import Sequence
from contextlib import nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor, fx, nn

from losslab.jobs.devices import generators_kept
from losslab.models.matmul import Linear, affine

_ELEMENTWISE = (nn.ReLU, nn.LeakyReLU, nn.GELU, nn.SiLU, nn.Tanh, nn.Sigmoid)


class _LayerTracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return True


def is_chain(head: nn.Module) -> bool:
    """Whether the head's real `forward` does nothing but call its layers in turn, all of kinds known here.
    Someone may have edited it, and a traced graph shows even an edit that the first batch would not."""
    if not all(
        type(layer) in (Linear, nn.Linear, nn.BatchNorm1d, nn.Dropout, *_ELEMENTWISE)
        for layer in head.children()
    ):
        return False
    for training in (False, True):
        try:
            first, *calls, last = _LayerTracer().trace(head.train(training)).nodes
        except Exception:  # whatever cannot be traced is no plain chain
            return False
        chained = all(
            node.args == (before,) for before, node in zip([first, *calls], [*calls, last], strict=True)
        )
        if not chained or [node.target for node in calls] != [name for name, _ in head.named_children()]:
            return False
    return True


class Stack:
    """Each parameter and buffer is one tensor [members, ...], and each head holds views of those."""

    def __init__(self, heads: Sequence[nn.Module], device: torch.device, dtype: torch.dtype) -> None:
        self.heads, self.training = [head.to(device, dtype) for head in heads], True
        self.chain = is_chain(heads[0])
        self.parameters, self.buffers = torch.func.stack_module_state(self.heads)
        for name, tensor in (self.parameters | self.buffers).items():
            for head, view in zip(heads, tensor.detach(), strict=True):
                (head.get_parameter if name in self.parameters else head.get_buffer)(name).data = view

    def train(self, training: bool) -> None:
        self.training = training
        for head in self.heads:
            head.train(training)

    def __call__(self, x: Tensor) -> Tensor:
        """Features [batch, features] to scores [members, outputs, batch]."""
        return self._stacked(x) if self.chain else self._one_by_one(x)

    def _stacked(self, x: Tensor) -> Tensor:
        x = x.T  # [features, batch]; the first stacked weights make it [members, width, batch]
        for name, layer in self.heads[0].named_children():
            if isinstance(layer, nn.Linear):
                x = affine(self.parameters[f"{name}.weight"], x, self.parameters.get(f"{name}.bias"))
            elif isinstance(layer, nn.BatchNorm1d):
                x = self._batch_norm(name, layer, x)
            elif isinstance(layer, nn.Dropout):  # one mask for all: the one that each would draw alone
                x = x * layer(x.new_ones(x.size(2), x.size(1))).T if self.training else x
            else:
                x = layer(x)
        return x

    def _batch_norm(self, name: str, layer: nn.BatchNorm1d, x: Tensor) -> Tensor:
        """Each unit of each member is a channel of its own."""
        weight, bias = (self.parameters[f"{name}.{key}"].view(-1) for key in ("weight", "bias"))
        mean, variance = (self.buffers[f"{name}.running_{key}"].view(-1) for key in ("mean", "var"))
        self.buffers[f"{name}.num_batches_tracked"] += self.training
        channels = x.flatten(0, 1)[None]  # [1, members · width, batch]
        return F.batch_norm(
            channels, mean, variance, weight, bias, self.training, layer.momentum or 0, layer.eps
        ).view_as(x)

    def _one_by_one(self, x: Tensor) -> Tensor:
        scores = []
        for head, parameters in zip(self.heads, self.by_member(), strict=True):
            # Each draws the random numbers that it would draw alone.
            with nullcontext() if head is self.heads[-1] else generators_kept(x.device):
                scores.append(
                    torch.func.functional_call(
                        head, dict(zip(self.parameters, parameters, strict=True)), x.clone()
                    ).T
                )
        return torch.stack(scores)

    def by_member(self) -> list[Sequence[Tensor]]:
        return list(zip(*(tensor.unbind() for tensor in self.parameters.values()), strict=True))

    def gradient_norms(self) -> Tensor:
        gradients = [tensor.grad for tensor in self.parameters.values() if tensor.grad is not None]
        return torch.stack([gradient.reshape(len(gradient), -1).norm(dim=1) for gradient in gradients]).norm(
            dim=0
        )
