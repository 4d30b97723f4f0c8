"""Which samples make up each batch. The order follows from the seed and the epoch alone."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from losslab.errors import LosslabError


def derived_seed(*numbers: int) -> int:
    """Unrelated seeds for different inputs, which seed + epoch would not give."""
    return int(np.random.SeedSequence([len(numbers), *numbers]).generate_state(1)[0])


@dataclass(frozen=True)
class Batching:
    samples: int
    size: int
    shortest: int = 1  # a last batch with fewer samples is left out

    def __post_init__(self) -> None:
        if min(self.samples, self.size) < self.shortest:
            raise LosslabError(
                f"No batch is left to train on: data.drop_last or model.batch_norm asks for {self.shortest} "
                f"samples in each, but data.batch_size is {self.size} and there are {self.samples} samples."
            )

    def __len__(self) -> int:
        full, rest = divmod(self.samples, self.size)
        return full + (rest >= self.shortest)

    def epoch(self, seed: int, epoch: int, device: torch.device, together: int = 1) -> tuple[Tensor, ...]:
        """Each batch's rows, or those of so many batches `together`."""
        generator = torch.Generator().manual_seed(derived_seed(seed, epoch))
        order = torch.randperm(self.samples, generator=generator)[: len(self) * self.size]
        return order.to(device).split(together * self.size)


def share_of(batch: Tensor, rank: int, ranks: int) -> Tensor:
    """One process's part. Nothing is padded, so several processes train the same experiment as one."""
    return batch[rank::ranks]


def batch_size(setting: int | str, samples: int) -> int:
    if setting == "auto":  # a small table needs many steps an epoch, and a large one fast steps
        return min(1024, max(8, 2 ** (samples // 64).bit_length() // 2))
    return samples if setting == "full" else int(setting)
