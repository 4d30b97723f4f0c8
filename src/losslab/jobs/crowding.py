"""Training on cores that other programs use too.

Between two operations, torch's threads spin for milliseconds before they sleep. That is fastest on an idle
machine. On a crowded one a spinning thread keeps the core from the very thread that it waits for, and
training is several times slower. On Linux, OpenMP spins only briefly while it has more threads than cores.
So once the cores prove crowded, a second team of threads is started, which sleeps. The work is divided as
before, so the weights are the same.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import torch

INTERVAL = 0.1  # seconds
CROWDED = 0.3  # the share of the time that this process's threads wait for a core


@contextmanager
def adapting() -> Iterator[None]:
    if torch.get_num_threads() == 1:
        yield
        return
    over = threading.Event()
    watcher = threading.Thread(target=_watch, args=(over,), daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        watcher.join()


def _watch(over: threading.Event) -> None:
    waited, streak = _waited(), 0
    while streak < 3:
        if over.wait(INTERVAL):
            return
        before, waited = waited, _waited()
        streak = streak + 1 if waited - before > CROWDED * INTERVAL else 0
    torch.ones(1 << 20)  # large enough to be shared out, which gives this thread a team of its own
    over.wait()


def _waited() -> float:
    """The seconds that this process's threads have spent ready to run, but without a core."""
    nanoseconds = 0
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with suppress(OSError):
            nanoseconds += int(path.read_text().split()[1])
    return nanoseconds / 1e9
