"""A model that is too large gets a message, if possible before the system kills the process for it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import psutil
import torch

from losslab.data.batches import batch_size
from losslab.data.dataset import Dataset
from losslab.errors import LosslabError
from losslab.models.heads import HEADS
from losslab.runs.job import Job

_REMEDY = "Make the model smaller, as with model.hidden, or lower data.batch_size."


def capacity() -> int:
    """The machine's bytes, or a container's if that has fewer."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


def widths(job: Job, data: Dataset) -> list[int]:
    """Of a built-in head's layers, from the features to the classes."""
    return [data.encoder.width, *job.config["model"].get("hidden", []), len(data.classes)]


def weights(job: Job, data: Dataset) -> int:
    return sum(map(math.prod, pairwise(widths(job, data))))


def member_bytes(job: Job, data: Dataset) -> int:
    """Roughly the memory that training takes. Nothing is known of a user's head."""
    if job.value("model._target_") not in HEADS:
        return 1
    batch = max(1000, min(len(data.train), batch_size(job.value("data.batch_size"), len(data.train))))
    # With gradients, moments and saved copies.
    return 4 * (14 * weights(job, data) + 4 * batch * sum(widths(job, data)[1:]))


def require_room(needed: int) -> None:
    if needed > capacity():
        raise LosslabError(
            f"Training this model needs about {needed / 1e9:,.0f} GB of memory, "
            f"and there are {capacity() / 1e9:,.0f}. {_REMEDY}"
        )


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
            words in str(error)
            for words in ("allocate memory", "not enough memory", "out of memory", "bad_alloc")
        ):
            raise LosslabError(f"The model does not fit in memory. {_REMEDY}") from error
        raise
