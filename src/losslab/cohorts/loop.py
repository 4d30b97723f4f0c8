"""The training loop. Each member ends as it would have alone."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from itertools import islice

import torch
from torch import Tensor

from losslab import interrupts
from losslab.cohorts.feed import Feed
from losslab.cohorts.means import EpochMeans
from losslab.cohorts.objective import Objective, Penalties
from losslab.cohorts.optimizer import StackOptimizer, step_sizes
from losslab.cohorts.stack import Chain, OneByOne
from losslab.errors import LosslabError
from losslab.jobs import display
from losslab.jobs.devices import seed_epoch
from losslab.jobs.member import Member
from losslab.jobs.saving import Saver


class Cohort:
    """The `trainer` arguments that this follows have Lightning's meaning."""

    def __init__(self, members: Sequence[Member], chain: bool) -> None:
        """`chain` says whether the heads pass `is_chain`."""
        self.members = members = sorted(members, key=step_sizes)
        self.setup = setup = members[0].setup  # the others' differ only in their seed and their samples
        (self.device,), precision = setup.devices.chosen, setup.devices.precision
        self.dtype = torch.float64 if precision == "64-true" else torch.float32
        self.autocast = (
            torch.autocast(self.device.type, torch.bfloat16) if precision == "bf16-mixed" else nullcontext()
        )
        furthest = max((member.progress for member in members), key=lambda progress: progress.step)
        self.step, self.epoch = furthest.step, len(furthest.history)

        placed = [member.head for member in members], self.device, self.dtype
        self.stack = Chain(*placed, setup.batching.size) if chain else OneByOne(*placed)
        criteria, classes = [member.criterion for member in members], len(setup.data.classes)
        self.objective = Objective(criteria, members[0].outputs, classes, self.device)
        self.by_hand = chain and self.objective.closed  # so autograd is never needed
        self.penalties = Penalties([member.penalty for member in members], self.stack)
        self.optimizer = StackOptimizer(self.stack, members, self.step)
        self.feed = Feed([member.setup for member in members], self.device, lambda: self.step / self.steps)

        self.batches = _limited(len(setup.batching), setup.trainer["limit_train_batches"])
        epochs, steps = setup.trainer["max_epochs"], setup.trainer["max_steps"]
        self.epochs = 1000 if epochs is None and steps == -1 else epochs
        self.steps = min(
            limit if limit > 0 else math.inf for limit in (steps, (self.epochs or -1) * self.batches)
        )

    @torch.no_grad()
    def fit(self, epochs: float = math.inf) -> None:
        """Train to the end, or pause once so many `epochs` are done."""
        shown = self.members[0] if self.setup.display else None
        self.clock = time.perf_counter()
        bar = display.progress_bar(shown, lambda: self.step, self.steps) if shown else nullcontext()
        with Saver(self.members) as saver, bar:
            while not self.over and self.epoch < epochs:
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
        means = EpochMeans(self.objective)
        batches = islice(self.feed.training(self.epoch), int(min(self.batches, self.steps - self.step)))
        with torch.inference_mode() if self.by_hand else nullcontext():  # which makes each operation cheaper
            for x, y in batches:
                interrupts.check()
                self.train_step(x, y, means)
        self.epoch += 1
        due = self.epoch % self.setup.trainer["check_val_every_n_epoch"] == 0 or self.step == self.steps
        if due and len(self.setup.data.val):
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
        self.optimizer.set_rates(self.setup.schedule(self.step, self.steps))
        z, losses, penalties = self.update(x, y)
        means.add_scores(z, y, losses)
        if penalties is not None:
            means.add("train/penalty", penalties, 1)
        if self.step % self.setup.trainer["log_every_n_steps"] == 0 or "train/grad_norm" not in means.sums:
            means.add("train/grad_norm", self.stack.gradient_norms(), 1)
        self.step += 1

    def update(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor | None, Tensor | None]:
        """Returns the scores, and any losses and penalties found on the way. Nothing waits for the device."""
        z = self.scores(x, training=True)
        dz, losses = self.objective.gradient(z, y)
        with self.autocast:
            self.stack.backward(dz)
        penalties = self.penalties.apply() if self.penalties else None
        self.optimizer.step()
        return z, losses, penalties

    def validate(self, active: Sequence[bool]) -> None:
        batches = [(self.scores(x, training=False), y) for x, y in self.feed.validation()]
        losses = torch.stack([self.objective.losses(z, y) for z, y in batches]).cpu().double().sum(0)
        scores = torch.cat([z for z, _ in batches], -1).cpu()
        for member, on, loss, z in zip(self.members, active, losses.tolist(), scores, strict=True):
            if on:
                member.validated(loss / z.size(-1), z.T, member.setup.data.val.y)

    def scores(self, x: Tensor, training: bool) -> Tensor:
        with self.autocast:
            return self.stack.forward(x.to(self.dtype), training).to(self.dtype)


def _limited(batches: int, limit: float | None) -> int:
    """A limit is a count, or as a float a share."""
    kept = (
        batches if limit is None else min(batches, limit) if isinstance(limit, int) else int(batches * limit)
    )
    if not kept:
        raise LosslabError(f"trainer.limit_train_batches={limit} leaves none of the {batches} batches.")
    return kept
