"""The LightningModule. It trains a cohort of heads on the same batches; a single run is a cohort of one.

Lightning's hooks cost as much as a small step's arithmetic. So where no flag needs Lightning to see
each batch, `training_step` is handed a whole epoch, and optimises manually. The weights are the same,
but Lightning's batch hooks then run once an epoch, its optimiser hooks never, and `global_step` stays 0.
"""

import copy
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.optim import Optimizer

from losslab import interrupts
from losslab.data.module import Batch, Loader
from losslab.models.objective import Objective
from losslab.models.stack import Single, Stack, State
from losslab.training.member import Member
from losslab.training.schedules import Pace, Schedule
from losslab.training.tally import Tally


class Classifier(LightningModule):
    def __init__(
        self,
        members: Sequence[Member],
        optimizer: Callable[..., Optimizer],
        schedule: Schedule,
        steps_at_once: int | None,  # an epoch's, if it arrives whole
    ) -> None:
        super().__init__()
        self.steps_at_once, self.automatic_optimization = steps_at_once, steps_at_once is None
        # One stock optimiser serves all, with a group for each distinct rate and decay.
        self.members = sorted(members, key=_step_sizes)
        self.groups = [list(group) for _, group in groupby(self.members, _step_sizes)]
        self.make_optimizer, self.pace = optimizer, Pace(schedule)
        heads = [member.head for member in self.members]
        self.heads = Stack(heads) if len(heads) > 1 else Single(heads[0])
        self.objective = Objective(
            [member.criterion for member in self.members], len(members[0].blueprint.classes)
        )
        self.penalised = any(member.penalty for member in members)
        self.tally = Tally()
        self.validation: list[dict[str, float]] = []  # each member's measures, if this epoch has had any

    def __setattr__(self, name: str, value: Any) -> None:
        # Lightning sets this one forty times a batch, and nn.Module's checks add up to a tenth of it.
        (object if name == "_current_fx_name" else LightningModule).__setattr__(self, name, value)

    def training_step(self, batches: Batch | Loader, batch_idx: int) -> Tensor | None:
        if isinstance(batches, Batch):
            return self._total_loss(batches)
        (optimizer,) = self.trainer.optimizers
        parameters = list(self.parameters())
        for batch in batches:
            self._total_loss(batch).backward()
            self.on_before_optimizer_step(optimizer)
            optimizer.step()
            for parameter in parameters:  # zero_grad() takes several times as long
                parameter.grad = None
        return None

    def _total_loss(self, batch: Batch) -> Tensor:
        interrupts.check()
        z, losses = self._scores_and_losses(batch)
        self.tally.add("loss", losses, len(batch.y))
        self.tally.add_scores(z, batch.y)
        # Members share no weights, so the gradient of the sum is each member's own. DDP averages
        # over processes, whose shares of a batch can differ in size.
        total = losses.sum() * (self.trainer.world_size / batch.whole)
        if self.penalised:
            pairs = zip(self.members, self.heads.by_member(), strict=True)
            penalties = torch.stack([member.penalty(parameters) for member, parameters in pairs])
            self.tally.add("penalty", penalties, 1)
            total = total + penalties.sum()
        return total

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self.validated.append((*self._scores_and_losses(batch), batch.y))

    def _scores_and_losses(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The scores [members, rows, batch], and each member's loss summed over the batch."""
        z = self.heads(batch.x)
        z = z.to(torch.promote_types(z.dtype, torch.float32))
        return z, self.objective(z, batch.y)

    def configure_optimizers(self) -> Optimizer:
        tensors = self.heads.groups([len(group) for group in self.groups])
        settings = [{"lr": group[0].lr, "weight_decay": group[0].weight_decay} for group in self.groups]
        optimizer = self.make_optimizer([{"params": p} | s for p, s in zip(tensors, settings, strict=True)])
        saved = [
            copy.deepcopy(self.heads.join_states(states))
            for group in self.groups
            for states in zip(*(member.progress.optimizer for member in group), strict=True)
        ]
        optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(enumerate(saved))})
        return optimizer

    def on_train_start(self) -> None:
        self.pace.steps = self.trainer.estimated_stepping_batches * (self.steps_at_once or 1)
        self.clock = time.perf_counter()

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        # An optimiser that calls its closure again, as L-BFGS does, comes here several times a step.
        step = self.global_step if self.automatic_optimization else self.pace.step
        self.pace.take(step)
        for settings, group in zip(optimizer.param_groups, self.groups, strict=True):
            settings["lr"] = group[0].lr * self.pace.share
        every = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        if step % every == 0 or "grad_norm" not in self.tally:
            norms = torch.stack([gradient.norm(dim=1) for gradient in self.heads.gradients()]).norm(dim=0)
            self.tally.add(
                "grad_norm", norms.nan_to_num(0, 0), norms.isfinite()
            )  # 16-mixed overflows by design
        self.heads.before_step()

    def on_validation_epoch_start(self) -> None:
        self.validated: list[tuple[Tensor, Tensor, Tensor]] = []

    def on_validation_epoch_end(self) -> None:
        scores, losses, labels = zip(*self.validated, strict=True)
        if not self.trainer.sanity_checking:
            z, y = torch.cat(scores, -1).cpu(), torch.cat(labels).cpu()
            means = (torch.stack(losses).cpu().double().sum(0) / len(y)).tolist()
            self.validation = [
                member.validated(self.current_epoch, means[i], z[i].T, y)
                for i, member in enumerate(self.members)
            ]

    def close_epoch(self) -> None:
        """Hand each member its record and its state."""
        means, validation = self.tally.means(across_processes=self.trainer.world_size > 1), self.validation
        self.tally, self.validation = Tally(), []
        started, self.clock = self.clock, time.perf_counter()
        scaler = self.trainer.precision_plugin.state_dict()
        for i, (member, states) in enumerate(zip(self.members, self._optimizer_states(), strict=True)):
            record: dict[str, Any] = {"epoch": self.current_epoch} | {name: means[name][i] for name in means}
            if not member.penalty:
                record.pop("train/penalty", None)
            record |= validation[i] if validation else {}
            record |= {"train/lr": member.lr * self.pace.share, "seconds": self.clock - started}
            member.end_epoch(record, self.pace.step, states, scaler)

    def _optimizer_states(self) -> Iterator[Sequence[State]]:
        """For each member, one state a parameter."""
        (optimizer,) = self.trainer.optimizers
        for settings, group in zip(optimizer.param_groups, self.groups, strict=True):
            states = (optimizer.state.get(tensor, {}) for tensor in settings["params"])
            yield from zip(*(self.heads.split_state(state, len(group)) for state in states), strict=True)


def _step_sizes(member: Member) -> tuple[float, float]:
    return member.lr, member.weight_decay
