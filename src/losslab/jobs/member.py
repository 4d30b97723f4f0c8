"""One job in training: its model, what it minimises, and how far it has come. A lone job is a member too."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from losslab.evaluation.selection import Selection
from losslab.jobs.setup import Setup
from losslab.models.criterion import Criterion
from losslab.models.losses import state_of
from losslab.models.penalties import Penalty
from losslab.runs.checkpoints import Checkpoint, ModelSpec, Progress, Snapshot, Weights
from losslab.runs.result import Record, Result

State = dict[str, Any]  # an optimiser's, for one parameter


@dataclass
class Member:
    """An engine trains its `head`, and reports each validation and each epoch's end to it."""

    result: Result
    setup: Setup
    spec: ModelSpec
    head: nn.Module
    outputs: int
    make_head: Callable[..., nn.Module]  # from `features` and `classes`
    criterion: Criterion
    penalty: Penalty
    lr: float
    weight_decay: float | None  # None if the optimiser has no such setting
    selection: Selection
    offset: float  # of the untrained scores from zero
    best: Snapshot | None = None
    threshold: float | None = None  # from the latest validation
    validation: Record = field(default_factory=dict)  # this epoch's measures, once it has any
    checkpoint: Checkpoint = field(init=False)  # as of the last whole epoch: what a stop saves

    def __post_init__(self) -> None:
        self.loss_state = state_of(self.criterion.loss)
        self.checkpoint = Checkpoint(self.spec, self.snapshot(-1), Progress(0, [], [], {}, None))

    @property
    def progress(self) -> Progress:
        assert self.checkpoint.progress
        return self.checkpoint.progress

    @property
    def diverged(self) -> bool:
        return diverged(self.progress.history)

    @property
    def stopped(self) -> bool:
        """Both reasons follow from the history, so they outlast a resume."""
        return self.diverged or self.selection.exhausted(self.progress.history)

    def resume(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        if any(weight.dtype == torch.float64 for weight in checkpoint.snapshot.weights.values()):
            self.head.double()  # or loading would round them
            self.loss_state.double()
        self.head.load_state_dict(checkpoint.snapshot.weights)
        self.loss_state.load_state_dict(checkpoint.snapshot.loss, strict=False)
        self.best = self.progress.best

    def validated(self, loss: float, z: Tensor, y: Tensor, weights: Weights | None = None) -> None:
        """Measure the validation scores [samples, outputs], and keep the weights if they are the best."""
        self.validation, epoch = {"val/loss": loss}, len(self.progress.history)
        if not math.isfinite(loss):
            return
        measures, self.threshold = self.selection.measure(z, y, self.spec, self.criterion.class_weights)
        self.validation |= measures
        merit = self.selection.keeping.merit(self.validation | {"epoch": epoch})
        if not self.best or merit > self.best.merit:
            self.best = self.snapshot(epoch, merit, weights)

    def end_epoch(
        self,
        training: Record,
        seconds: float,
        step: int,
        optimizer: Sequence[State],
        scaler: dict[str, Any] | None = None,
        callbacks: dict[str, Any] | None = None,
    ) -> None:
        """Add the epoch to the history, and take a copy of all that resuming from here needs."""
        epoch = len(self.progress.history)
        record = {"epoch": epoch} | training | self.validation | {"seconds": seconds}
        snapshot, self.validation = self.snapshot(epoch), {}
        weights = sum(float(weight.sum()) for weight in snapshot.weights.values())
        if not math.isfinite(sum(training.values()) + record.get("val/loss", 0) + weights):
            record, snapshot = record | {"diverged": True}, self.checkpoint.snapshot
        states = [{key: _copy(value) for key, value in state.items()} for state in optimizer]
        progress = Progress(
            step, [*self.progress.history, record], states, scaler or {}, self.best, callbacks or {}
        )
        self.checkpoint = Checkpoint(self.spec, snapshot, progress)

    def snapshot(self, epoch: int, merit: tuple[float, ...] = (), weights: Weights | None = None) -> Snapshot:
        loss = {name: _copy(tensor) for name, tensor in self.loss_state.state_dict().items()}
        return Snapshot(weights or self.weights(), epoch, merit, self.threshold, loss)

    def weights(self) -> Weights:
        return {name: _copy(tensor) for name, tensor in self.head.state_dict().items()}


def diverged(history: list[Record]) -> bool:
    return bool(history) and "diverged" in history[-1]


def _copy(value: Any) -> Any:
    return value.detach().to("cpu", copy=True) if isinstance(value, Tensor) else value
