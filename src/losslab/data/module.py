"""The LightningDataModule. Tensors live on the device, and a batch is one indexing operation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import torch
from lightning.pytorch import LightningDataModule, Trainer
from torch import Tensor

from losslab.data.augment import Augment
from losslab.data.batches import Batching, derived_seed, share_of
from losslab.data.dataset import Dataset

VALIDATION_BATCH = 1000


class Batch(NamedTuple):
    x: Tensor  # [samples, features]
    y: Tensor  # [samples]
    whole: int  # the samples in all processes' shares of this batch


@dataclass
class Loader:
    batches: Callable[[], Iterator[Batch]]
    length: int

    def __iter__(self) -> Iterator[Batch]:
        return self.batches()

    def __len__(self) -> int:
        return self.length


class DataModule(LightningDataModule):
    trainer: Trainer

    def __init__(self, load: Callable[[], Dataset], batching: Batching, augment: Augment, seed: int) -> None:
        super().__init__()
        # `load` and not its result, so that DDP sends each process a recipe and not the tensors.
        self.load, self.batching, self.augment, self.seed = load, batching, augment, seed

    def train_dataloader(self) -> Loader:
        trainer, data, device = self.trainer, self.load(), self.trainer.strategy.root_device
        x, y = data.train.x.to(device), data.train.y.to(device)
        rank, ranks = trainer.global_rank, trainer.world_size

        def batches() -> Iterator[Batch]:
            torch.manual_seed(derived_seed(self.seed, trainer.current_epoch, rank))  # dropout and warps
            steps = trainer.estimated_stepping_batches if self.augment.fade else float("inf")
            for rows in self.batching.epoch(self.seed, trainer.current_epoch, device):
                share = share_of(rows, rank, ranks)
                inputs = x.index_select(0, share)
                if self.augment and len(share):
                    inputs = self.augment(inputs, trainer.global_step / steps)
                yield Batch(data.encoder.features(inputs), y.index_select(0, share), len(rows))

        return Loader(batches, len(self.batching))

    def val_dataloader(self) -> Loader:
        """Every process gets all of it: validation is cheap, and nothing is padded or counted twice."""
        data, device = self.load(), self.trainer.strategy.root_device
        parts = [tensor.to(device).split(VALIDATION_BATCH) for tensor in (data.val.x, data.val.y)]

        def batches() -> Iterator[Batch]:
            return (Batch(data.encoder.features(x), y, len(y)) for x, y in zip(*parts, strict=True))

        return Loader(batches, len(parts[0]))

    def transfer_batch_to_device(self, batch: Batch, device: torch.device, dataloader_idx: int) -> Batch:
        return batch  # it is there already
