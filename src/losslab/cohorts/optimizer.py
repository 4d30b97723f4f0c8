"""One stock optimiser for a whole stack, with a group for each distinct rate and decay."""

import copy
from collections.abc import Iterator, Sequence
from itertools import groupby

import torch

from losslab.cohorts.stack import Stack
from losslab.jobs.member import Member, State
from losslab.models.optimizers import MakeOptimizer


def step_sizes(member: Member) -> tuple[float, float]:
    return member.lr, member.weight_decay or 0.0


class StackOptimizer:
    """The members must be sorted by their `step_sizes`, so that each group is a slice of the stack."""

    def __init__(self, stack: Stack, members: Sequence[Member], make: MakeOptimizer) -> None:
        self.groups = [list(group) for _, group in groupby(members, step_sizes)]
        self.tensors, self.sizes = list(stack.parameters.values()), [len(group) for group in self.groups]
        self.slices = [tensor.detach().split(self.sizes) for tensor in self.tensors]
        settings = [
            dict(zip(("lr", "weight_decay"), step_sizes(group[0]), strict=True), params=list(slices))
            for group, slices in zip(self.groups, zip(*self.slices, strict=True), strict=True)
        ]
        self.optimizer = make(settings, lr=members[0].lr)
        saved = [
            _joined(states)
            for group in self.groups
            for states in zip(*(member.progress.optimizer for member in group), strict=True)
        ]
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": dict(enumerate(saved))})

    def step(self, share: float) -> None:
        """At this share of each member's full rate."""
        for tensor, slices in zip(self.tensors, self.slices, strict=True):
            if tensor.grad is not None:
                for part, gradient in zip(slices, tensor.grad.split(self.sizes), strict=True):
                    part.grad = gradient
                tensor.grad = None
        for settings, group in zip(self.optimizer.param_groups, self.groups, strict=True):
            settings["lr"] = group[0].lr * share
        self.optimizer.step()

    def states(self) -> Iterator[list[State]]:
        """For each member, a state for each parameter, as its own optimiser would have it."""
        for settings, size in zip(self.optimizer.param_groups, self.sizes, strict=True):
            states = [self.optimizer.state.get(part, {}) for part in settings["params"]]
            for i in range(size):
                yield [
                    {key: value if key == "step" else value[i] for key, value in s.items()} for s in states
                ]


def _joined(states: Sequence[State]) -> State:
    """A member that has stopped no longer counts its steps, so the highest count holds."""
    return {
        key: copy.deepcopy((max if key == "step" else torch.stack)([state[key] for state in states]))
        for key in states[0]
    }
