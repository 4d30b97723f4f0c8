"""Where training starts from, when it stops, and when it is saved.

This is one callback and not three, because each adds some 30 µs to every batch that Lightning sees.
"""

from dataclasses import dataclass

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from torch.optim import Optimizer

from losslab.training.classifier import Classifier
from losslab.training.saving import Saver


def blames_a_flag(error: BaseException) -> bool:
    """Lightning can judge some of its flags only once it knows the number of batches."""
    return isinstance(error, MisconfigurationException) or "`val_check_interval`" in str(error)


@dataclass
class Course(Callback):
    classifier: Classifier
    saver: Saver | None = None  # only the first process has one

    def on_fit_start(self, trainer: Trainer, module: LightningModule) -> None:
        self._resume(trainer)
        self._stop_if_due(trainer)
        if trainer.is_global_zero:
            self.saver = Saver(self.classifier.members)

    # The end of training is always validated, or its last steps could never give the best checkpoint.
    def on_train_epoch_start(self, trainer: Trainer, module: LightningModule) -> None:
        if trainer.current_epoch + 1 == trainer.max_epochs:
            trainer.check_val_every_n_epoch = 1

    def on_before_optimizer_step(
        self, trainer: Trainer, module: LightningModule, optimizer: Optimizer
    ) -> None:
        if trainer.global_step + 1 == trainer.max_steps:  # a partial epoch is validated only on a stop
            trainer.should_stop, trainer.check_val_every_n_epoch = True, 1

    def on_train_epoch_end(self, trainer: Trainer, module: LightningModule) -> None:
        self.classifier.close_epoch()  # here, since the module's own hook would run after this one
        self._stop_if_due(trainer)
        if self.saver:
            self.saver.save_if_due()

    def on_fit_end(self, trainer: Trainer, module: LightningModule) -> None:
        if self.saver:
            self.saver.save()

    def on_exception(self, trainer: Trainer, module: LightningModule, exception: BaseException) -> None:
        if self.saver and not isinstance(exception, OSError) and not blames_a_flag(exception):
            self.saver.save()

    def _resume(self, trainer: Trainer) -> None:
        """Lightning's own checkpoints hold a whole module, and a cohort keeps one for each member."""
        progress = max(self.classifier.members, key=lambda member: member.progress.step).progress
        epochs, loop = trainer.fit_loop.epoch_progress.current, trainer.fit_loop.epoch_loop
        epochs.load_state_dict(dict.fromkeys(epochs.state_dict(), len(progress.history)))
        loop.automatic_optimization.optim_progress.optimizer.step.total.completed = progress.step
        self.classifier.pace.step = progress.step
        if progress.scaler:
            trainer.precision_plugin.load_state_dict(progress.scaler)

    def _stop_if_due(self, trainer: Trainer) -> None:
        """Both reasons follow from the history, so they survive a resume."""
        members = self.classifier.members
        if trainer.strategy.broadcast(all(member.diverged for member in members)):
            trainer.fit_loop.min_epochs, trainer.fit_loop.epoch_loop.min_steps = 0, None
            trainer.should_stop = True
        else:  # a job with early stopping runs alone
            trainer.should_stop |= trainer.strategy.broadcast(
                members[0].selection.exhausted(members[0].progress.history)
            )
