"""The LightningDataModule. Tensors live on the device, and a batch is one indexing operation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from lightning.pytorch import LightningDataModule, Trainer
from torch import Tensor

from losslab.data.augment import Augment
from losslab.data.batches import Batching, derived_seed, share_of
from losslab.data.dataset import Dataset

VALIDATION_BATCH = 1000
GATHERED = 250_000  # small batches are gathered together, up to this many values


class Batch(NamedTuple):
    x: Tensor  # [samples, features]
    y: Tensor  # [samples]
    whole: int  # the samples in all processes' shares of this batch


@dataclass
class Loader:
    batches: Callable[[], Iterator[Any]]
    length: int

    def __iter__(self) -> Iterator[Any]:
        return self.batches()

    def __len__(self) -> int:
        return self.length


class DataModule(LightningDataModule):
    trainer: Trainer

    def __init__(
        self,
        load: Callable[[], Dataset],  # not its result, so that DDP sends each process a recipe and no tensors
        batching: Batching,
        augment: Augment,
        seed: int,
        progress: Callable[[], float],  # of training, from 0 to 1
        whole_epochs: bool,  # Lightning gets one item an epoch: the loader of its batches
    ) -> None:
        super().__init__()
        self.load, self.batching, self.augment, self.seed = load, batching, augment, seed
        self.progress, self.whole_epochs = progress, whole_epochs

    def train_dataloader(self) -> Loader:
        trainer, data, size = self.trainer, self.load(), self.batching.size
        device, rank, ranks = trainer.strategy.root_device, trainer.global_rank, trainer.world_size
        x, y = data.train.x.to(device), data.train.y.to(device)
        together = 1 if self.augment or ranks > 1 else max(1, GATHERED // (size * data.encoder.width))

        def batches() -> Iterator[Batch]:
            torch.manual_seed(derived_seed(self.seed, trainer.current_epoch, rank))  # dropout and warps
            for rows in self.batching.epoch(self.seed, trainer.current_epoch, device, together):
                share = share_of(rows, rank, ranks)
                inputs, labels = x.index_select(0, share), y.index_select(0, share)
                if self.augment and len(share):
                    inputs = self.augment(inputs, self.progress())
                features = data.encoder.features(inputs)
                if together == 1:
                    yield Batch(features, labels, len(rows))
                else:
                    parts = zip(features.split(size), labels.split(size), strict=True)
                    yield from (Batch(a, b, len(b)) for a, b in parts)

        epoch = Loader(batches, len(self.batching))
        return Loader(lambda: iter([epoch]), 1) if self.whole_epochs else epoch

    def val_dataloader(self) -> Loader:
        """Every process gets all of it: validation is cheap, and nothing is padded or counted twice."""
        data, device = self.load(), self.trainer.strategy.root_device
        parts = [tensor.to(device).split(VALIDATION_BATCH) for tensor in (data.val.x, data.val.y)]

        def batches() -> Iterator[Batch]:
            return (Batch(data.encoder.features(x), y, len(y)) for x, y in zip(*parts, strict=True))

        return Loader(batches, len(parts[0]))

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch  # it is there already
