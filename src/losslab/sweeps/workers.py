"""Running a sweep's cohorts in this process and in reused helper processes.

A new process needs seconds to import torch. So this process is a worker too, and a helper is given a
cohort only once it is ready: a small sweep never waits for one. torch is imported late here, so that the
first helper imports it at the same time.
"""

import gc
import os
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module

import loky
import psutil

from losslab import interrupts, terminal
from losslab.errors import LosslabError
from losslab.runs.folders import locked
from losslab.runs.job import Job
from losslab.runs.result import Result
from losslab.runs.status import record_failure


def run_jobs(
    jobs: Sequence[Job], workers: int | str, cohort_size: int, cohort_megabytes: int, introduce: bool = True
) -> None:
    """Finish the unfinished jobs. Each one's folder says how it went."""
    queue: deque[list[Job]] = deque()
    helpers: list[_Helper] = []
    try:
        distinct = {(job.config["seed"], job.text("model")) for job in jobs}
        if workers != 1 and loky.cpu_count() > 1 and len(distinct) > 1:
            helpers.append(_Helper(1, queue))  # these jobs are sure to make several cohorts
        from losslab.sweeps.plan import plan

        planned = plan(jobs, workers, cohort_size, cohort_megabytes)
        for note in planned.notes if introduce else []:
            terminal.say(note)
        helpers += [_Helper(number, queue) for number in range(len(helpers) + 1, planned.workers)]
        unfinished = ([job for job in cohort if not Result.of(job).finished] for cohort in planned.cohorts)
        queue.extend(filter(None, unfinished))
        for helper in helpers[: planned.workers - 1]:
            helper.serve(planned.threads)
        while cohort := _take(queue):
            run_cohort(cohort, 0, planned.threads)
    except BaseException:
        queue.clear()
        raise
    finally:
        for helper in helpers:
            helper.close()
    interrupts.check()


def run_cohort(jobs: Sequence[Job], worker: int = 0, threads: int | None = None) -> None:
    """Errors go into the folders of the jobs that they belong to."""
    import torch

    from losslab.sweeps import engines

    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        with ExitStack() as locks:
            for job in jobs:
                locks.enter_context(locked(job.folder))
            try:
                engines.run(jobs, worker)
                return
            except BaseException as error:
                if len(jobs) == 1 or not isinstance(error, Exception):
                    for job in jobs:
                        record_failure(job, error)
                if not isinstance(error, Exception):
                    raise
        if len(jobs) > 1:  # one member may be to blame: let each try alone
            for job in jobs:
                if not Result.of(job).finished:
                    run_cohort([job], worker)
    finally:
        torch.set_num_threads(before)
        gc.collect(1)  # a Trainer and its module refer to each other


def _take(queue: deque[list[Job]]) -> list[Job] | None:
    with suppress(IndexError):
        return None if interrupts.requested() else queue.popleft()
    return None


class _Helper:
    """One process with a pool to itself, so that its death costs only the cohort that it had."""

    def __init__(self, number: int, queue: deque[list[Job]]) -> None:
        self.number, self.queue = number, queue
        self.busy = threading.Lock()
        self._launch()

    def _launch(self) -> None:
        self.pool = loky.ProcessPoolExecutor(max_workers=1)
        self.ready = self.pool.submit(_get_ready, os.getpid())

    def serve(self, threads: int) -> None:
        threading.Thread(target=self._serve, args=(threads,), daemon=True).start()

    def _serve(self, threads: int) -> None:
        while self.ready.exception() is None:
            with self.busy:
                if not (cohort := _take(self.queue)):
                    return
                error = self.pool.submit(run_cohort, cohort, self.number, threads).exception()
                died = isinstance(error, loky.BrokenProcessPool)
                if died:
                    error = LosslabError(
                        "Its worker process died, perhaps for want of memory. Resume the sweep to try again."
                    )
                if error and not isinstance(error, interrupts.Interrupted):
                    for job in cohort:
                        record_failure(job, interrupts.Interrupted() if interrupts.requested() else error)
                if died and self.queue and not interrupts.requested():
                    self._launch()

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
