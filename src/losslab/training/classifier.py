"""The LightningModule. It trains a cohort of heads on the same batches; a single run is a cohort of one."""

import copy
import time
from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any

import torch
from lightning.pytorch import LightningModule
from torch import Tensor
from torch.optim import Optimizer

from losslab import interrupts
from losslab.data.module import Batch
from losslab.models.links import LINKS, predicted
from losslab.models.losses import one_hot
from losslab.models.stack import Stack
from losslab.training.member import Member
from losslab.training.schedules import Schedule
from losslab.training.tally import Tally


class Classifier(LightningModule):
    def __init__(
        self, members: Sequence[Member], optimizer: Callable[..., Optimizer], schedule: Schedule
    ) -> None:
        super().__init__()
        self.members, self.make_optimizer, self.schedule = members, optimizer, schedule
        self.stack = Stack([member.head for member in members])
        self.classes = len(members[0].blueprint.classes)
        # Neighbours with the same loss and link have it computed in one call.
        runs = [(key, len(list(run))) for key, run in groupby(members, lambda m: (m.loss, m.blueprint.link))]
        self.objectives = [(loss, LINKS[link]) for (loss, link), _ in runs]
        self.sharing = [count for _, count in runs]
        self.penalised = any(member.penalty for member in members)
        self.tally = Tally()
        self.validation: dict[str, list[float]] = {}

    def __setattr__(self, name: str, value: Any) -> None:
        # Lightning sets this one forty times a step, and nn.Module's checks add up to a tenth of it.
        (object if name == "_current_fx_name" else LightningModule).__setattr__(self, name, value)

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        interrupts.check()
        losses = self._judge(batch, self.tally, "train")
        # Members share no weights, so the gradient of the sum is each member's own. DDP averages
        # over processes, whose shares of a batch can differ in size.
        total = losses.sum() * (self.trainer.world_size / batch.whole)
        if self.penalised:
            penalties = torch.stack(
                [m.penalty(m.head) if m.penalty else total.new_zeros(()) for m in self.members]
            )
            self.tally.add("train/penalty", penalties, 1)
            total = total + penalties.sum()
        return total

    def validation_step(self, batch: Batch, batch_idx: int) -> None:
        self._judge(batch, self.val_tally, "val")

    def _judge(self, batch: Batch, tally: Tally, split: str) -> Tensor:
        """Each member's loss, summed over the batch: [members]."""
        z = self.stack(batch.x)  # [members, rows, batch]
        z = z.to(torch.promote_types(z.dtype, torch.float32))
        t = one_hot(batch.y, self.classes, z.dtype)
        if len(self.objectives) == 1:
            ((loss, link),) = self.objectives
            losses = loss(z, t, link).sum(-1)
        else:
            parts = zip(self.objectives, z.split(self.sharing), strict=True)
            losses = torch.cat([loss(scores, t, link) for (loss, link), scores in parts]).sum(-1)
        tally.add(f"{split}/loss", losses, len(batch.y))
        tally.add(f"{split}/acc", (predicted(z.detach()) == batch.y).sum(-1), len(batch.y))
        return losses

    def configure_optimizers(self) -> Optimizer:
        """One stock optimiser, with a group for each distinct rate and decay."""
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for member in self.members:
            groups.setdefault((member.lr, member.weight_decay), []).extend(member.head.parameters())
        self.rates = [lr for lr, _ in groups]
        optimizer = self.make_optimizer(
            [{"params": ps, "lr": lr, "weight_decay": wd} for (lr, wd), ps in groups.items()]
        )

        place = {parameter: i for i, parameter in enumerate(p for group in groups.values() for p in group)}
        saved = {
            place[parameter]: copy.deepcopy(state)
            for member in self.members
            for parameter, state in zip(member.head.parameters(), member.progress.optimizer, strict=False)
        }
        optimizer.load_state_dict(optimizer.state_dict() | {"state": saved})
        return optimizer

    def on_train_start(self) -> None:
        interrupts.listen()  # replaces Lightning's SIGTERM handler, which saves nothing
        self.steps = self.trainer.estimated_stepping_batches
        if self.steps < 0:
            self.steps = float("inf")
        self.clock = time.perf_counter()

    def on_before_optimizer_step(self, optimizer: Optimizer) -> None:
        step = self.global_step
        self.share = self.schedule(step, self.steps)
        for group, lr in zip(optimizer.param_groups, self.rates, strict=True):
            group["lr"] = lr * self.share
        every = self.trainer.log_every_n_steps  # type: ignore[attr-defined]
        if step % every == 0 or "train/grad_norm" not in self.tally:
            gradients = ([p.grad for p in m.head.parameters() if p.grad is not None] for m in self.members)
            norms = torch.stack([torch.nn.utils.get_total_norm(member) for member in gradients])
            self.tally.add("train/grad_norm", norms.nan_to_num(0, 0), 1)  # 16-mixed overflows by design
        if step + 1 == self.trainer.max_steps:
            # This makes Lightning validate the last, partial epoch.
            self.trainer.should_stop, self.trainer.check_val_every_n_epoch = True, 1

    def on_validation_epoch_start(self) -> None:
        self.val_tally = Tally()

    def on_validation_epoch_end(self) -> None:
        if not self.trainer.sanity_checking:
            self.validation = self.val_tally.means()
            for i, member in enumerate(self.members):
                member.validated(
                    self.current_epoch, self.validation["val/acc"][i], self.validation["val/loss"][i]
                )

    def close_epoch(self) -> None:
        """Hand each member its record and its state."""
        means = self.tally.means(across_processes=self.trainer.world_size > 1) | self.validation
        self.tally, self.validation = Tally(), {}
        started, self.clock = self.clock, time.perf_counter()
        state, scaler = self.trainer.optimizers[0].state, self.trainer.precision_plugin.state_dict()
        for i, member in enumerate(self.members):
            record: dict[str, Any] = {"epoch": self.current_epoch} | {name: means[name][i] for name in means}
            if not member.penalty:
                record.pop("train/penalty", None)
            record |= {"train/lr": member.lr * self.share, "seconds": self.clock - started}
            member.end_epoch(
                record, self.global_step, [state.get(p, {}) for p in member.head.parameters()], scaler
            )
