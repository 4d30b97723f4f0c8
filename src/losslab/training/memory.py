"""A model that is too large gets a message, if possible before the system kills the process for it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import torch

from losslab.errors import LosslabError

_REMEDY = "Make the model smaller, as with model.hidden, or lower data.batch_size."


def capacity() -> int:
    """The machine's bytes, or a container's if that has fewer."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError, ValueError):
        limits.append(int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return min(limits)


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
