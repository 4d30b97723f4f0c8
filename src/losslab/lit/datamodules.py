"""The LightningDataModules. Their loaders give (x, y): features [batch, features] and class indices."""

import os
from functools import partial
from typing import Any

import torch
from lightning.pytorch import LightningDataModule, Trainer
from torch.nn import BatchNorm1d

from losslab.data.augment import Augment
from losslab.data.batches import Batching, EvaluationBatches, TrainingBatches
from losslab.data.dataset import Dataset, Split
from losslab.data.pixels import Pixels
from losslab.data.source import Source
from losslab.errors import LosslabError


class DataModule(LightningDataModule):
    """Any source's splits, held in memory and under a Trainer on its device.

    Args:
        batch_size: A number, "full", or "auto" to suit the number of samples.
        drop_last: Whether to leave out an epoch's last batch if it is short.
        seed: Decides the order of the batches.
        augment: Random warps of the training pictures.
        min_batch_size: A last batch with fewer samples is left out.
    """

    def __init__(
        self,
        source: Source,
        batch_size: int | str = 256,
        *,
        drop_last: bool = False,
        seed: int = 0,
        augment: Augment | None = None,
        min_batch_size: int = 1,
    ) -> None:
        super().__init__()
        self.source, self.batch_size, self.drop_last, self.seed = source, batch_size, drop_last, seed
        self.augment, self.min_batch_size = augment or Augment(), min_batch_size
        self.dataset: Dataset | None = None

    def prepare_data(self) -> None:
        """Downloads and unpacks a published set, once for all processes."""
        self.setup()

    def setup(self, stage: str | None = None) -> None:
        self.dataset = self.dataset or self.source.load()
        if self.augment and not isinstance(self.dataset.encoder, Pixels):
            raise LosslabError("augment warps pictures, and these data have none.")

    @property
    def data(self) -> Dataset:
        """The splits, classes and fitted preprocessing. They are read on first use."""
        self.setup()
        assert self.dataset
        return self.dataset

    @property
    def features(self) -> int:
        return self.data.encoder.width

    @property
    def classes(self) -> list[str]:
        """Their names, by index."""
        return self.data.classes

    def train_dataloader(self) -> TrainingBatches:
        shortest = self.min_batch_size
        if self.trainer and any(
            isinstance(layer, BatchNorm1d) for layer in self.trainer.lightning_module.modules()
        ):
            # Batch norm needs two samples on each device.
            shortest = max(shortest, 2 * self.trainer.world_size)
        batching = Batching.of(len(self.data.train), self.batch_size, self.drop_last, shortest)
        loader = TrainingBatches(
            self._placed(self.data.train), self.data.encoder, batching, self.seed, self.augment
        )
        if trainer := self.trainer:
            loader.rank = trainer.global_rank
            loader.ranks = trainer.world_size
            loader.epoch = trainer.current_epoch
            loader.progress = partial(_progress, trainer)
        return loader

    def val_dataloader(self) -> EvaluationBatches:
        return EvaluationBatches(self._placed(self.data.val), self.data.encoder)

    def test_dataloader(self) -> EvaluationBatches:
        return EvaluationBatches(self._placed(self.data.test), self.data.encoder)

    def predict_dataloader(self) -> EvaluationBatches:
        return self.test_dataloader()

    def _placed(self, split: Split) -> Split:
        return split.to(self.trainer.strategy.root_device if self.trainer else torch.device("cpu"))

    def __getstate__(self) -> dict[str, Any]:
        """A spawned process reads the data itself, since shared memory is often too small for it."""
        return vars(self) | {"dataset": None, "trainer": None}


def _progress(trainer: Trainer) -> float:
    return max(0, trainer.global_step / trainer.estimated_stepping_batches)


def _batching(options: dict[str, Any]) -> dict[str, Any]:
    """Takes `DataModule`'s own arguments out of the options."""
    return {
        key: options.pop(key) for key in ("drop_last", "seed", "augment", "min_batch_size") if key in options
    }


class MNISTDataModule(DataModule):
    """MNIST, which ships with losslab; or by `name`, fashion_mnist, kmnist or cifar10.

    The options are `DataModule`'s and the keys of `data=mnist`, such as `root`, `deskew` and `train_size`.
    """

    def __init__(
        self, batch_size: int | str = 256, *, name: str = "mnist", val_size: float = 5000, **options: Any
    ) -> None:
        from losslab.data.image_sets import load

        own = _batching(options)
        super().__init__(Source(load, options | {"name": name, "val_size": val_size}), batch_size, **own)


class TableDataModule(DataModule):
    """A file with one sample a row. `label` is a column's name or index.

    The options are `DataModule`'s and the keys of `data=table`, such as `drop`, `group` and `split_seed`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        label: str | int | None = None,
        batch_size: int | str = "auto",
        *,
        val_size: float = 0.15,
        test_size: float = 0.2,
        **options: Any,
    ) -> None:
        from losslab.data.tables.source import load

        own = _batching(options)
        options |= {"path": os.fspath(path), "label": label, "val_size": val_size, "test_size": test_size}
        super().__init__(Source(load, options), batch_size, **own)


class FolderDataModule(DataModule):
    """Pictures, in one subfolder a class.

    The options are `DataModule`'s and the keys of `data=folder`, such as `size`, `color` and `digits`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        batch_size: int | str = "auto",
        *,
        val_size: float = 0.15,
        test_size: float = 0.2,
        **options: Any,
    ) -> None:
        from losslab.data.pictures.folder import load

        own = _batching(options)
        options |= {"path": os.fspath(path), "val_size": val_size, "test_size": test_size}
        super().__init__(Source(load, options), batch_size, **own)
