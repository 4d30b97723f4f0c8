"""The training loop. Its members see the same batches, and each ends as it would have alone."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import islice

import torch
from torch import Tensor

from losslab import interrupts, terminal
from losslab.cohorts.means import EpochMeans
from losslab.cohorts.objective import Objective
from losslab.cohorts.optimizer import StackOptimizer, step_sizes
from losslab.cohorts.stack import Stack
from losslab.data.batches import EvaluationBatches, TrainingBatches
from losslab.errors import LosslabError
from losslab.jobs import display
from losslab.jobs.devices import seed_epoch
from losslab.jobs.member import Member
from losslab.jobs.saving import Saver
from losslab.jobs.setup import Setup
from losslab.models.optimizers import fused


class Cohort:
    """The `trainer` arguments that this follows have Lightning's meaning."""

    def __init__(self, members: Sequence[Member], setup: Setup) -> None:
        self.members, self.setup, data = sorted(members, key=step_sizes), setup, setup.data
        (self.device,), precision = setup.devices.chosen, setup.devices.precision
        self.dtype = torch.float64 if precision == "64-true" else torch.float32
        self.autocast = (
            torch.autocast(self.device.type, torch.bfloat16) if precision == "bf16-mixed" else nullcontext()
        )
        self.stack = Stack([member.head for member in self.members], self.device, self.dtype)
        self.objective = Objective(
            [member.criterion for member in self.members], len(data.classes), self.device
        )
        self.optimizer = StackOptimizer(
            self.stack, self.members, fused(setup.optimizer, precision, clipped=False)
        )
        self.penalised = any(member.penalty for member in members)

        self.training = TrainingBatches(
            data.train.to(self.device),
            data.encoder,
            setup.batching,
            setup.seed,
            setup.augment,
            lambda: self.step / self.steps,
        )
        self.validation = EvaluationBatches(data.val.to(self.device), data.encoder)
        self.batches = _limited(len(self.training), setup.trainer["limit_train_batches"])
        epochs, steps = setup.trainer["max_epochs"], setup.trainer["max_steps"]
        self.epochs = 1000 if epochs is None and steps == -1 else epochs
        self.steps = min(
            limit if limit > 0 else math.inf for limit in (steps, (self.epochs or -1) * self.batches)
        )
        furthest = max((member.progress for member in members), key=lambda progress: progress.step)
        self.step, self.epoch = furthest.step, len(furthest.history)

    def fit(self) -> None:
        shown = self.members[0] if self.setup.display else None
        if not self.stack.chain:
            terminal.say(
                f"{type(self.members[0].head).__name__}.forward is more than a chain of known layers, "
                "so the members of a cohort run through it one by one."
            )
        self.clock = time.perf_counter()
        bar = display.progress_bar(shown, lambda: self.step, self.steps) if shown else nullcontext()
        with Saver(self.members) as saver, bar:
            while not self.over:
                self.train_epoch()
                if shown:
                    display.show_epoch(shown, self.epochs, self.over)
                saver.save_if_due()

    @property
    def over(self) -> bool:
        return self.step >= self.steps or all(member.stopped for member in self.members)

    def train_epoch(self) -> None:
        # A member that has stopped keeps its place in the stack, so that the others' rounding stays the same.
        active = [not member.stopped for member in self.members]
        seed_epoch(self.device, self.setup.seed, self.epoch)
        self.training.set_epoch(self.epoch)
        self.stack.train(True)
        means = EpochMeans()
        for x, y in islice(self.training, int(min(self.batches, self.steps - self.step))):
            interrupts.check()
            self.train_step(x, y, means)
        self.epoch += 1
        due = self.epoch % self.setup.trainer["check_val_every_n_epoch"] == 0 or self.step == self.steps
        if due and len(self.validation):
            self.validate(active)

        records, share = means.by_member(), self.setup.schedule(self.step - 1, self.steps)
        started, self.clock = self.clock, time.perf_counter()
        for member, on, record, states in zip(
            self.members, active, records, self.optimizer.states(), strict=True
        ):
            if not member.penalty:
                record.pop("train/penalty", None)
            if on:
                member.end_epoch(
                    record | {"train/lr": member.lr * share}, self.clock - started, self.step, states
                )

    def train_step(self, x: Tensor, y: Tensor, means: EpochMeans) -> None:
        z, losses = self.scores_and_losses(x, y)
        means.add("train/loss", losses, len(y))
        means.add_scores(z, y)
        total = losses.sum() / len(y)  # members share no weights, so each gets its own gradient from the sum
        if self.penalised:
            pairs = zip(self.members, self.stack.by_member(), strict=True)
            penalties = torch.stack([member.penalty(parameters) for member, parameters in pairs])
            means.add("train/penalty", penalties, 1)
            total = total + penalties.sum()
        total.backward()
        if self.step % self.setup.trainer["log_every_n_steps"] == 0 or "train/grad_norm" not in means.sums:
            means.add("train/grad_norm", self.stack.gradient_norms(), 1)
        self.optimizer.step(self.setup.schedule(self.step, self.steps))
        self.step += 1

    @torch.no_grad()
    def validate(self, active: Sequence[bool]) -> None:
        self.stack.train(False)
        scores, losses = zip(*(self.scores_and_losses(x, y) for x, y in self.validation), strict=True)
        z, y = torch.cat(scores, -1).cpu(), self.setup.data.val.y
        means = (torch.stack(losses).cpu().double().sum(0) / len(y)).tolist()
        for member, on, loss, own in zip(self.members, active, means, z, strict=True):
            if on:
                member.validated(loss, own.T, y)

    def scores_and_losses(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """The scores [members, outputs, batch], and each member's loss summed over the batch."""
        with self.autocast:
            z = self.stack(x.to(self.dtype)).to(self.dtype)
            return z, self.objective(z, y)


def _limited(batches: int, limit: float | None) -> int:
    """A limit is a count, or as a float a share."""
    kept = (
        batches if limit is None else min(batches, limit) if isinstance(limit, int) else int(batches * limit)
    )
    if not kept:
        raise LosslabError(f"trainer.limit_train_batches={limit} leaves none of the {batches} batches.")
    return kept
