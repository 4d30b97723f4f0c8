"""Batches of (x, y). The tensors live on the device, so a batch is one indexing operation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from losslab.data.augment import Augment
from losslab.data.dataset import Encoder, Split
from losslab.errors import LosslabError

EVALUATION_BATCH = 1000
GATHERED = 250_000  # small batches are gathered together, up to this many values


def derived_seed(*numbers: int) -> int:
    """Unrelated seeds for different inputs, which seed + epoch would not give."""
    return int(np.random.SeedSequence([len(numbers), *numbers]).generate_state(1)[0])


def batch_size(setting: int | str, samples: int) -> int:
    if setting == "auto":  # a small table needs many steps an epoch, and a large one fast steps
        return min(1024, max(8, 2 ** (samples // 64).bit_length() // 2))
    return samples if setting == "full" else int(setting)


@dataclass(frozen=True)
class Batching:
    """Which samples make up each training batch. That follows from the seed and the epoch alone."""

    samples: int
    size: int
    shortest: int = 1  # a last batch with fewer samples is left out

    @classmethod
    def of(cls, samples: int, size: int | str, drop_last: bool, shortest: int) -> "Batching":
        return cls(samples, size := batch_size(size, samples), max(size * drop_last, shortest))

    def __post_init__(self) -> None:
        if min(self.samples, self.size) < self.shortest:
            raise LosslabError(
                f"No batch is left to train on: data.drop_last or model.batch_norm asks for {self.shortest} "
                f"samples in each, but data.batch_size is {self.size} and there are {self.samples} samples."
            )

    def __len__(self) -> int:
        full, rest = divmod(self.samples, self.size)
        return full + (rest >= self.shortest)

    def size_of(self, batch: int) -> int:
        return min(self.size, self.samples - batch * self.size)

    def order(self, seed: int, epoch: int) -> Tensor:
        generator = torch.Generator().manual_seed(derived_seed(seed, epoch))
        return torch.randperm(self.samples, generator=generator)[: len(self) * self.size]


@dataclass
class TrainingBatches:
    """Shuffled anew for each pass. Under DDP, each process gets its part of every batch."""

    dataset: Split
    encoder: Encoder
    batching: Batching
    seed: int = 0
    augment: Augment = field(default_factory=Augment)
    progress: Callable[[], float] = float  # of training, from 0 to 1, for warps that fade
    rank: int = 0
    ranks: int = 1
    epoch: int = 0  # of the next pass

    @property
    def sampler(self) -> "TrainingBatches":
        """Lightning calls `sampler.set_epoch`, so a resumed run goes on with the right order."""
        return self

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.batching)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        order = self.batching.order(self.seed, self.epoch).to(self.dataset.y.device)
        self.epoch += 1
        size = self.batching.size
        together = 1 if self.augment or self.ranks > 1 else max(1, GATHERED // (size * self.encoder.width))
        for indices in order.split(together * size):
            own = indices[self.rank :: self.ranks]
            x, y = self.dataset.x.index_select(0, own), self.dataset.y.index_select(0, own)
            if self.augment and len(own):
                x = self.augment(x, self.progress())
            x = self.encoder.features(x)
            # Unlike `split`, this lets a head write to one batch without autograd suspecting the others.
            yield from zip(x.unsafe_split(size), y.split(size), strict=True) if together > 1 else [(x, y)]


@dataclass(frozen=True)
class EvaluationBatches:
    """In order. Under DDP every process gets all of them: that is cheap, and no sample is counted twice."""

    dataset: Split
    encoder: Encoder

    def __len__(self) -> int:
        return -(-len(self.dataset) // EVALUATION_BATCH)

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        for start in range(0, len(self.dataset), EVALUATION_BATCH):
            part = slice(start, start + EVALUATION_BATCH)
            yield self.encoder.features(self.dataset.x[part]), self.dataset.y[part]
