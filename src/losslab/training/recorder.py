"""The callback that keeps a run's folder: its history, its best weights, and the state to resume from."""

import copy
import io
import pickle
import time
from contextlib import ExitStack, suppress
from typing import Any

import torch
from lightning.pytorch import LightningModule, Trainer
from lightning.pytorch.callbacks import Checkpoint
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from torch import Tensor
from torch.optim import Optimizer

from losslab import interrupts
from losslab.jobs import display
from losslab.jobs.devices import seed_epoch
from losslab.jobs.member import Member
from losslab.jobs.saving import Saver


def is_misconfiguration(error: BaseException) -> bool:
    """Lightning can judge some settings only once it knows the batches, or what is logged."""
    signs = "`val_check_interval`", "Early stopping conditioned on"
    return isinstance(error, MisconfigurationException) or any(sign in str(error) for sign in signs)


class Recorder(Checkpoint):
    """As a `Checkpoint` it runs after the other callbacks, whose states it saves. It is one callback and
    not several, because each adds to the time of every batch."""

    def __init__(self, member: Member, seed: int, shown: bool) -> None:
        self.member, self.seed, self.shown = member, seed, shown
        self.saver: Saver | None = None  # only the first process has one
        self.bar = ExitStack()

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._stop_if_due(trainer)
        self.shown &= trainer.is_global_zero
        self.saver = Saver([self.member]) if trainer.is_global_zero else None

    def on_train_start(self, trainer: Trainer, module: LightningModule) -> None:
        interrupts.listen()  # in place of Lightning's SIGTERM handler, which saves nothing and exits with 0
        if self.member.progress.history:
            self._resume_optimizer(trainer)
        if self.shown:
            steps = trainer.estimated_stepping_batches
            self.bar.enter_context(display.progress_bar(self.member, lambda: trainer.global_step, steps))
        self.clock = time.perf_counter()

    def _resume_optimizer(self, trainer: Trainer) -> None:
        """A run stores a state for each parameter, which suits both engines, and of the schedule its step."""
        (optimizer,), (config,) = trainer.optimizers, trainer.lr_scheduler_configs
        states = copy.deepcopy(self.member.progress.optimizer)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": dict(enumerate(states))})
        config.scheduler.last_epoch = trainer.global_step - 1
        config.scheduler.step()  # type: ignore[call-arg]

    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        seed_epoch(module.device, self.seed, trainer.current_epoch, trainer.global_rank)
        self.norms: list[Tensor] = []
        self.samples = 0
        if trainer.current_epoch + 1 == trainer.max_epochs:
            self._validate_this_epoch(trainer)

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, index: int) -> None:
        interrupts.check()
        self.samples += len(batch[1])

    def on_before_optimizer_step(
        self, trainer: Trainer, module: LightningModule, optimizer: Optimizer
    ) -> None:
        self.lr = optimizer.param_groups[0]["lr"]
        if trainer.global_step % trainer.log_every_n_steps == 0 or not self.norms:  # type: ignore[attr-defined]
            norms = [parameter.grad.norm() for parameter in module.parameters() if parameter.grad is not None]
            self.norms.append(torch.stack(norms).norm())
        if trainer.global_step + 1 == trainer.max_steps:
            trainer.should_stop = True  # only then does Lightning validate an epoch that is cut short
            self._validate_this_epoch(trainer)

    def _validate_this_epoch(self, trainer: Trainer) -> None:
        """The end of training is always validated, or its last steps could never give the best checkpoint."""
        trainer.check_val_every_n_epoch = 1

    def on_validation_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.scored: list[tuple[Tensor, Tensor]] = []
        self.validated = self.member.weights()  # now, as a callback may have swapped averaged ones in

    def on_validation_batch_end(
        self, trainer: Trainer, module: LightningModule, outputs: Any, batch: Any, index: int, loader: int = 0
    ) -> None:
        self.scored.append((outputs, batch[1]))

    def on_validation_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.sanity_checking:
            return
        z, y = (torch.cat(parts).cpu() for parts in zip(*self.scored, strict=True))
        z = z.to(torch.promote_types(z.dtype, torch.float32))
        self.member.validated(float(trainer.callback_metrics["val/loss"]), z, y, self.validated)
        for name, value in self.member.validation.items():  # for loggers, and for callbacks to monitor
            if name not in ("val/loss", "val/acc"):
                module.log(name, value)

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        logged = trainer.callback_metrics
        record: dict[str, float] = {
            name: float(logged[name])
            for name in ("train/loss", "train/acc", "train/penalty")
            if name in logged
        }
        if trainer.world_size == 1:  # torchmetrics divides in float32
            record["train/acc"] = round(record["train/acc"] * self.samples) / self.samples
        norms = torch.stack(self.norms).cpu().double()
        # 16-mixed overflows by design.
        record["train/grad_norm"] = float(norms[norms.isfinite()].mean().nan_to_num())
        record["train/lr"] = self.lr

        (optimizer,), started, self.clock = trainer.optimizers, self.clock, time.perf_counter()
        states = [optimizer.state.get(parameter, {}) for parameter in module.parameters()]
        scaler, callbacks = trainer.precision_plugin.state_dict(), _callback_states(trainer)
        self.member.end_epoch(record, self.clock - started, trainer.global_step, states, scaler, callbacks)
        self._stop_if_due(trainer)
        if self.shown:
            display.show_epoch(self.member, trainer.max_epochs, trainer.should_stop)
        if self.saver:
            self.saver.save_if_due()

    def _stop_if_due(self, trainer: Trainer) -> None:
        if trainer.strategy.broadcast(self.member.diverged):
            trainer.fit_loop.min_epochs, trainer.fit_loop.epoch_loop.min_steps = 0, None
        trainer.should_stop |= trainer.strategy.broadcast(self.member.stopped)

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.on_exception(trainer, module, SystemExit())

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        self.bar.close()
        if self.saver and not isinstance(exception, OSError) and not is_misconfiguration(exception):
            self.saver.save()


def _callback_states(trainer: Trainer) -> dict[str, Any]:
    """Copies of those that hold no code. Any other would make the checkpoint unsafe to load."""
    states = {}
    for callback in trainer.callbacks:  # type: ignore[attr-defined]
        if state := callback.state_dict():
            with suppress(pickle.PickleError, AttributeError, TypeError), io.BytesIO() as file:
                torch.save(state, file)
                file.seek(0)
                states[callback.state_key] = torch.load(file, "cpu", weights_only=True)
    return states
