"""A cohort's batches. Members of one seed and split share theirs; any others get their own, in step."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import torch
from torch import Tensor

from losslab.data.batches import EvaluationBatches, TrainingBatches
from losslab.jobs.setup import Setup

Batch = tuple[Tensor, Tensor]  # x [batch, features] and y [batch]; or both with a first axis of members


class Feed:
    def __init__(self, setups: Sequence[Setup], device: torch.device, progress: Callable[[], float]) -> None:
        """One setup for each member."""
        distinct = list(dict.fromkeys(setups))
        self.of_member = torch.tensor([distinct.index(setup) for setup in setups], device=device)
        self.train = [
            TrainingBatches(s.data.train.to(device), s.data.encoder, s.batching, s.seed, s.augment, progress)
            for s in distinct
        ]
        self.val = [EvaluationBatches(s.data.val.to(device), s.data.encoder) for s in distinct]

    def training(self, epoch: int) -> Iterator[Batch]:
        for batches in self.train:
            batches.set_epoch(epoch)
        return self._in_step(self.train)

    def validation(self) -> Iterator[Batch]:
        return self._in_step(self.val)

    def _in_step(self, streams: Sequence[Iterable[Batch]]) -> Iterator[Batch]:
        if len(streams) == 1:
            yield from streams[0]
            return
        for batches in zip(*streams, strict=True):
            x, y = (
                torch.stack(parts).index_select(0, self.of_member) for parts in zip(*batches, strict=True)
            )
            yield x, y
