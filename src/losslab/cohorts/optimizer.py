"""A stock optimiser's update for a whole stack, with one call for each distinct rate and decay."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from losslab import torch_internals
from losslab.cohorts.stack import Stack
from losslab.jobs.member import Member, State


def step_sizes(member: Member) -> tuple[float, float]:
    return member.lr, member.weight_decay or 0.0


class StackOptimizer:
    """The members must be sorted by their `step_sizes`, so that each group is a slice of the stack."""

    def __init__(self, stack: Stack, members: Sequence[Member], steps: int) -> None:
        """`steps` have been taken already."""
        make: Any = members[0].setup.optimizer
        name, settings = make.func.__name__, make.keywords
        self.name = name
        if name == "SGD":
            options = {key: settings[key] for key in ("momentum", "dampening", "nesterov")}
            options["is_first_step"] = steps == 0
            slots = {"momentum_buffer": settings["momentum"] != 0}
        elif name == "Adagrad":
            options, slots = {"eps": settings["eps"]}, {"sum": True}
        else:
            options = {key: settings[key] for key in ("eps", "amsgrad")}
            options["beta1"], options["beta2"] = settings["betas"]
            slots = {"exp_avg": True, "exp_avg_sq": True, "max_exp_avg_sq": settings["amsgrad"]}
        kernel = (
            _adagrad if name == "Adagrad" else partial(torch_internals.fused_kernel(name), maximize=False)
        )
        self.update = partial(kernel, **options)

        parameters = list(stack.parameters.values())
        self.state = {slot: [torch.zeros_like(p) for p in parameters] for slot in slots if slots[slot]}
        for i, member in enumerate(members):
            for slot, tensors in self.state.items():
                for tensor, saved in zip(tensors, member.progress.optimizer, strict=False):
                    tensor[i] = saved.get(slot, 0)
        self.members, self.parameters = len(members), len(parameters)
        self.count = parameters[0].new_full((), steps, dtype=torch.float32)  # Adam reads it on the device

        lists = [parameters, list(stack.gradients.values()), *(self.state.get(slot, []) for slot in slots)]
        self.groups, start = [], 0
        for (lr, decay), group in groupby(members, step_sizes):
            part = slice(start, start := start + len(list(group)))
            arguments = [[tensor[part] for tensor in tensors] for tensors in lists]
            self.groups.append(
                (lr, decay, arguments + [[self.count] * len(parameters)] * name.startswith("Adam"))
            )

    def set_rates(self, share: float) -> None:
        """To this share of each member's full rate."""
        self.rates = [lr * share for lr, _, _ in self.groups]

    def step(self) -> None:
        self.count.add_(1)
        for rate, (_, decay, arguments) in zip(self.rates, self.groups, strict=True):
            self.update(*arguments, lr=rate, weight_decay=decay)
        if self.name == "SGD":
            self.update.keywords["is_first_step"] = False

    def states(self) -> Iterator[list[State]]:
        """For each member, a state for each parameter, as its own optimiser would have it."""
        count = {} if self.name == "SGD" else {"step": self.count.cpu()}
        for i in range(self.members):
            yield [
                count | {slot: tensors[p][i] for slot, tensors in self.state.items()}
                for p in range(self.parameters)
            ]


def _adagrad(*tensors: list[Tensor], lr: float, weight_decay: float, eps: float) -> None:
    """torch has no fused Adagrad for every device."""
    for w, gradient, squares in zip(*tensors, strict=True):
        gradient = gradient.add(w, alpha=weight_decay) if weight_decay else gradient
        w.addcdiv_(gradient, squares.addcmul_(gradient, gradient).sqrt().add_(eps), value=-lr)
