"""Sharing tasks out between this process and reused helper processes.

A new process needs seconds to import torch. So this process is a worker too, and a helper is given a
task only once it is ready: a small sweep never waits for one. torch is not imported here, so that the
first helper can import it at the same time as this process.
"""

import gc
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib import import_module

import loky
import psutil

from losslab import interrupts
from losslab.errors import LosslabError


@dataclass(frozen=True)
class Task:
    """Work that any process can do."""

    run: Callable[[int], None]  # takes the worker's number
    failed: Callable[[BaseException], None]  # hears of an error or a death in a helper


class Workers:
    """Use it in a `with` block, at whose end the helpers are shut down."""

    def __init__(self, most: int | str = 1) -> None:
        """`most` is the launcher's `workers`."""
        several = most != 1 and loky.cpu_count() > 1 and os.environ.get("OMP_NUM_THREADS") != "1"
        self.helpers = [_Helper(1)] if several else []

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, *error: object) -> None:
        for helper in self.helpers:
            helper.close()

    def run(self, tasks: Iterable[Task], workers: int) -> None:
        with self.sharing(tasks, workers):
            pass

    @contextmanager
    def sharing(self, tasks: Iterable[Task], workers: int | None = None) -> Iterator[None]:
        """The helpers start on the tasks at once, and this process joins them after the block. By default
        the workers are those that there are."""
        queue, helpers = deque(tasks), len(self.helpers) if workers is None else workers - 1
        self.helpers += [_Helper(number + 1) for number in range(len(self.helpers), min(helpers, len(queue)))]
        for helper in self.helpers[:helpers]:
            threading.Thread(target=helper.serve, args=(queue,), daemon=True).start()
        try:
            yield
            while task := _take(queue):
                task.run(0)
        finally:
            queue.clear()
            for helper in self.helpers:
                helper.wait()
        interrupts.check()


def _take(queue: deque[Task]) -> Task | None:
    with suppress(IndexError):
        return None if interrupts.requested() else queue.popleft()
    return None


class _Helper:
    """One process with a pool to itself, so that its death costs only the task that it had."""

    def __init__(self, number: int) -> None:
        self.number, self.busy = number, threading.Lock()
        self._launch()

    def _launch(self) -> None:
        # loky would take the growth from loading data for a leak, and replace the process unprepared.
        self.pool = loky.ProcessPoolExecutor(max_workers=1, env={"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"})
        self.ready = self.pool.submit(_get_ready, os.getpid())

    def serve(self, queue: deque[Task]) -> None:
        while self.ready.exception() is None:
            with self.busy:
                if not (task := _take(queue)):
                    return
                error = self.pool.submit(task.run, self.number).exception()
                died = isinstance(error, loky.BrokenProcessPool)
                if died:
                    error = LosslabError(
                        "Its worker process died, perhaps for want of memory. Resume the sweep to try again."
                    )
                if error and not isinstance(error, interrupts.Interrupted):
                    task.failed(interrupts.Interrupted() if interrupts.requested() else error)
                if died and not interrupts.requested():
                    self._launch()

    def wait(self) -> None:
        with self.busy:
            pass

    def close(self) -> None:
        with self.busy:
            self.pool.shutdown(kill_workers=True)


def _get_ready(parent: int) -> None:
    interrupts.listen()
    threading.Thread(target=_follow, args=(parent,), daemon=True).start()
    gc.disable()  # torch makes a million objects that live to the end, and searching those is slow
    import_module("losslab.sweeps.engines")
    gc.freeze()
    gc.enable()


def _follow(parent: int) -> None:
    """A helper must not outlive a killed sweep, and go on writing in its folders."""
    with suppress(psutil.Error):  # on Windows, getppid() keeps naming a parent that has died
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.1)
    os._exit(1)
