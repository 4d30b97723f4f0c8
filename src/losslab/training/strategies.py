"""One device, or DDP as the same experiment on several."""

import atexit
from contextlib import ExitStack
from typing import Any

from lightning.pytorch import Callback, LightningModule, Trainer
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy, Strategy
from torch import Tensor

from losslab import interrupts
from losslab.data.batches import Batching
from losslab.jobs.devices import Devices
from losslab.training.quiet import quiet
from losslab.training.recorder import Recorder


def strategy(devices: Devices) -> Strategy:
    if len(devices.chosen) == 1:
        return SingleDeviceStrategy(devices.chosen[0])
    return _Spawned(parallel_devices=list(devices.chosen), start_method="spawn")


class _Spawned(DDPStrategy):
    """Lightning's other way of starting DDP runs the whole command again in each process."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """This is the first of losslab's code that a spawned process runs."""
        vars(self).update(state)
        interrupts.listen()
        self.silence = ExitStack()
        self.silence.enter_context(quiet())  # for the rest of the process's life

    def setup(self, trainer: Trainer) -> None:
        super().setup(trainer)
        # Lightning reports an exception to the parent's callbacks only, and the state to save is here.
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            if isinstance(callback, Recorder):
                atexit.register(callback.on_exception, trainer, trainer.lightning_module, SystemExit())


class EvenShares(Callback):
    """DDP averages the processes' gradients. Where their parts of a batch differ in size, this weighs each
    by its samples, so that the average is the whole batch's gradient."""

    def __init__(self, batching: Batching) -> None:
        self.batching = batching

    def on_train_batch_start(self, trainer: Trainer, module: LightningModule, batch: Any, index: int) -> None:
        self.weight = trainer.world_size * len(batch[1]) / self.batching.size_of(index)

    def on_before_backward(self, trainer: Trainer, module: LightningModule, loss: Tensor) -> None:
        loss.register_hook(lambda gradient: self.weight * gradient)
