"""When training starts from, when it stops, and when it is saved."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from lightning.pytorch import Callback, LightningModule, Trainer

from losslab.runs import files
from losslab.runs.checkpoints import BEST, LAST, Checkpoint, Snapshot
from losslab.runs.journal import Journal
from losslab.training.classifier import Classifier
from losslab.training.member import Member

SAVE_EVERY = 2.0  # seconds


@dataclass
class Resume(Callback):
    """Lightning's own checkpoints hold a whole module; a cohort keeps one for each member."""

    members: Sequence[Member]

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        progress = max((member.progress for member in self.members), key=lambda progress: progress.step)
        epochs, loop = trainer.fit_loop.epoch_progress.current, trainer.fit_loop.epoch_loop
        epochs.ready = epochs.started = epochs.processed = epochs.completed = len(progress.history)
        loop.automatic_optimization.optim_progress.optimizer.step.total.completed = progress.step
        if progress.scaler:
            trainer.precision_plugin.load_state_dict(progress.scaler)


class CloseEpoch(Callback):
    """The other callbacks need the epoch's record, and a module's own hook would run after theirs."""

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        cast(Classifier, module).close_epoch()


@dataclass
class Stop(Callback):
    """Stops on divergence, and early if asked. Both follow from the history, so they survive a resume."""

    members: Sequence[Member]
    patience: int | None
    monitor: str

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.strategy.broadcast(all(member.diverged for member in self.members)):
            trainer.fit_loop.min_epochs, trainer.fit_loop.epoch_loop.min_steps = 0, None
            trainer.should_stop = True
        elif self.patience:
            sign = 1 if self.monitor == "val/acc" else -1
            values = [sign * r[self.monitor] for r in self.members[0].progress.history if self.monitor in r]
            waited = len(values) - 1 - values.index(max(values)) if values else 0
            trainer.should_stop |= trainer.strategy.broadcast(waited >= self.patience)

    on_fit_start = on_train_epoch_end


class Save(Callback):
    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members
        self.journals: list[Journal] = []
        self.saved: dict[int, Checkpoint] = {}
        self.saved_best: dict[int, Snapshot] = {}

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        self.clock = time.monotonic()
        if trainer.is_global_zero:
            self.journals = [Journal(member.result.job) for member in self.members]

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        if time.monotonic() - self.clock >= SAVE_EVERY:
            self.save()

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.save()

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        if not isinstance(exception, OSError):
            self.save()

    def save(self) -> None:
        due = [(i, m) for i, m in enumerate(self.members) if self.journals and self.saved.get(i) is not m.checkpoint]
        # Together, so that a kill leaves the whole cohort at one epoch. The rest follows from these.
        files.write_together({m.result.job.folder / LAST: m.checkpoint.to_bytes() for _, m in due}, durable=True)
        for i, member in due:
            best = member.progress.best or member.checkpoint.snapshot
            if best is not self.saved_best.get(i):
                content = Checkpoint(member.blueprint, best).to_bytes()
                files.write(member.result.job.folder / BEST, content, durable=True)
            member.result.history = member.progress.history
            member.result.write()
            self.journals[i].catch_up(member.result.history)
            self.saved[i], self.saved_best[i] = member.checkpoint, best
        self.clock = time.monotonic()
