"""Several heads of one shape as one model: a step is a few large operations, however many they are."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext

import torch
from torch import Tensor, fx, nn

from losslab.cohorts.layers import LAYERS
from losslab.jobs.devices import generators_kept


class _LayerTracer(fx.Tracer):
    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        return True


def is_chain(head: nn.Module) -> bool:
    """Whether the head's real `forward` does nothing but call its layers in turn, all of kinds known here.
    Someone may have edited it, and a traced graph shows even an edit that the first batch would not."""
    layers = list(head.children())
    if not all(type(layer) in LAYERS and not getattr(layer, "inplace", False) for layer in layers):
        return False
    if not (isinstance(layers[0], nn.Linear) and isinstance(layers[-1], nn.Linear)):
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
    """Each parameter, gradient and buffer is one tensor [members, ...]. The heads hold views of those."""

    def __init__(self, heads: Sequence[nn.Module], device: torch.device, dtype: torch.dtype) -> None:
        self.heads = [head.to(device, dtype) for head in heads]
        parameters, buffers = torch.func.stack_module_state(self.heads)
        self.parameters = {name: tensor.detach() for name, tensor in parameters.items()}
        self.gradients = {name: torch.zeros_like(tensor) for name, tensor in self.parameters.items()}
        self.tensors = self.parameters | buffers
        for name, tensor in self.tensors.items():
            for head, view in zip(heads, tensor, strict=True):
                (head.get_parameter if name in parameters else head.get_buffer)(name).data = view

    def forward(self, x: Tensor, training: bool) -> Tensor:
        """Features [batch, features], or each member's own, to scores [members, outputs, batch]."""
        raise NotImplementedError

    def backward(self, dz: Tensor) -> None:
        """Fill in the `gradients`, from that of the latest scores."""
        raise NotImplementedError

    def gradient_norms(self) -> Tensor:
        norms = [gradient.view(len(gradient), -1).norm(dim=1) for gradient in self.gradients.values()]
        return torch.stack(norms).norm(dim=0)


class Chain(Stack):
    """For heads that pass `is_chain`: each layer is computed for all members at once."""

    def __init__(
        self, heads: Sequence[nn.Module], device: torch.device, dtype: torch.dtype, batch: int
    ) -> None:
        super().__init__(heads, device, dtype)
        # With the batch axis last, the products of a middling batch are a tenth faster. Those of a tiny or
        # a huge one are slower, as are batch norm and dropout. The losses want it last in the scores.
        plain = not any(isinstance(module, nn.BatchNorm1d | nn.Dropout) for module in heads[0].children())
        modules = list(heads[0].named_children())
        self.layers = [
            LAYERS[type(module)](
                module,
                _below(name, self.tensors),
                _below(name, self.gradients),
                first=i == 0,
                batch_last=i == len(modules) - 1 or (plain and 16 <= batch <= 512),
            )
            for i, (name, module) in enumerate(modules)
        ]

    def forward(self, x: Tensor, training: bool) -> Tensor:
        for layer in self.layers:
            x = layer.forward(x, training)
        self.dtype = x.dtype  # bfloat16 under autocast
        return x.mT

    def backward(self, dz: Tensor) -> None:
        dy = dz.to(self.dtype).mT
        for layer in reversed(self.layers):
            dy = layer.backward(dy)


def _below(module: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name.partition(".")[2]: value for name, value in tensors.items() if name.startswith(f"{module}.")}


class OneByOne(Stack):
    """The general route: each head's real `forward`, and autograd."""

    def forward(self, x: Tensor, training: bool) -> Tensor:
        scores = []
        torch.clear_autocast_cache()  # it holds bfloat16 copies of the weights before the last update
        with torch.set_grad_enabled(training):
            for head in self.heads:
                # Each draws the random numbers that it would draw alone.
                with nullcontext() if head is self.heads[-1] else generators_kept(x.device):
                    scores.append(head.train(training)(x.clone()).T)
            self.z = torch.stack(scores)
        return self.z.detach()

    def backward(self, dz: Tensor) -> None:
        with torch.enable_grad():
            for i, head in enumerate(self.heads):
                for name, parameter in head.named_parameters():
                    parameter.grad = self.gradients[name][i].zero_()
            (self.z * dz).sum().backward()
