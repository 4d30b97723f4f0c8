"""One job's part in a cohort: its model, its objective, and how far it has come."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from losslab.evaluation.selection import Selection
from losslab.models.objective import Criterion
from losslab.models.penalties import Penalty
from losslab.runs.checkpoints import Blueprint, Checkpoint, Progress, Snapshot, Weights
from losslab.runs.result import Record, Result


@dataclass
class Member:
    result: Result
    blueprint: Blueprint
    head: nn.Module
    criterion: Criterion
    penalty: Penalty
    lr: float
    weight_decay: float
    selection: Selection
    offset: float  # of the untrained scores
    best: Snapshot | None = None
    threshold: float | None = None  # from the latest validation
    checkpoint: Checkpoint = field(init=False)  # as of the last whole epoch: what a stop saves

    def __post_init__(self) -> None:
        self.resume(Checkpoint(self.blueprint, Snapshot(self._weights(), -1), Progress(0, [], [], {}, None)))

    @property
    def progress(self) -> Progress:
        assert self.checkpoint.progress
        return self.checkpoint.progress

    @property
    def diverged(self) -> bool:
        return diverged(self.progress.history)

    def resume(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        if any(weight.dtype == torch.float64 for weight in checkpoint.snapshot.weights.values()):
            self.head.double()  # or loading would round them
        self.head.load_state_dict(checkpoint.snapshot.weights)
        self.best = self.progress.best

    def validated(self, epoch: int, loss: float, z: Tensor, y: Tensor) -> Record:
        """Keep the weights if they are the best so far. Returns the measures of z, [samples, rows]."""
        if self.diverged or not math.isfinite(loss):
            return {"val/loss": loss}
        measures, self.threshold = self.selection.measure(z, y, self.blueprint, self.criterion.class_weights)
        record = {"val/loss": loss} | measures
        merit = self.selection.keeping.merit(record | {"epoch": epoch})
        if not self.best or merit > self.best.merit:
            self.best = Snapshot(self._weights(), epoch, merit, self.threshold)
        return record

    def end_epoch(
        self, record: Record, step: int, optimizer: Sequence[dict[str, Any]], scaler: dict[str, Any]
    ) -> None:
        if self.diverged:
            return  # it keeps its place in the stack, so that the others' arithmetic stays the same
        snapshot = Snapshot(self._weights(), record["epoch"], threshold=self.threshold)
        losses = (value for key, value in record.items() if key.startswith("train/") or key == "val/loss")
        total = sum(losses) + sum(float(w.sum()) for w in snapshot.weights.values())
        if not math.isfinite(total):
            record, snapshot = record | {"diverged": True}, self.checkpoint.snapshot
        states = [{key: _copy(value) for key, value in state.items()} for state in optimizer]
        progress = Progress(step, [*self.progress.history, record], states, scaler, self.best)
        self.checkpoint = Checkpoint(self.blueprint, snapshot, progress)

    def _weights(self) -> Weights:
        return {name: _copy(tensor) for name, tensor in self.head.state_dict().items()}


def diverged(history: list[Record]) -> bool:
    return bool(history) and "diverged" in history[-1]


def _copy(value: Any) -> Any:
    return value.detach().to("cpu", copy=True) if isinstance(value, Tensor) else value
