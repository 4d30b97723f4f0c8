"""Running a list of jobs as cohorts. Each job's folder says how it went."""

import gc
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

import torch

from losslab import terminal
from losslab.runs.folders import locked
from losslab.runs.job import Config, Job
from losslab.runs.result import Result
from losslab.runs.status import record_failure
from losslab.sweeps import engines
from losslab.sweeps.plan import plan
from losslab.sweeps.workers import Task, Workers


@dataclass(frozen=True)
class Stage:
    """Jobs that can run side by side. A whole grid is one stage."""

    jobs: Sequence[Job]
    pause: Callable[[Job], float] = lambda job: math.inf  # after how many epochs

    def is_due(self, job: Job) -> bool:
        """A pruned job can be due again, if a resumed search has more to go by than it had."""
        result = Result.of(job)
        return result.status not in ("completed", "diverged") and len(result.history) < self.pause(job)


def run_stage(stage: Stage, workers: Workers, launcher: Config, introduce: bool) -> None:
    planned = plan(stage.jobs, **launcher)
    for note in planned.notes if introduce else []:
        terminal.say(note)
    tasks = [
        Task(
            partial(run_cohort, due, threads=planned.threads, epochs=stage.pause(due[0])), partial(_fail, due)
        )
        for cohort in planned.cohorts
        if (due := list(filter(stage.is_due, cohort)))
    ]
    workers.run(tasks, planned.workers)


def run_cohort(
    jobs: Sequence[Job], worker: int = 0, threads: int | None = None, epochs: float = math.inf
) -> None:
    """Errors go into the folders of the jobs that they belong to."""
    before = torch.get_num_threads()
    torch.set_num_threads(threads or before)
    try:
        with ExitStack() as locks:
            for job in jobs:
                locks.enter_context(locked(job.folder))
            try:
                engines.run(jobs, worker, epochs=epochs)
                return
            except BaseException as error:
                if len(jobs) == 1 or not isinstance(error, Exception):
                    _fail(jobs, error)
                if not isinstance(error, Exception):
                    raise
        if len(jobs) > 1:  # one member may be to blame: let each try alone
            for job in filter(Stage(jobs, lambda _: epochs).is_due, jobs):
                run_cohort([job], worker, epochs=epochs)
    finally:
        torch.set_num_threads(before)
        gc.collect(1)  # a Trainer and its module refer to each other


def _fail(jobs: Sequence[Job], error: BaseException) -> None:
    for job in jobs:
        record_failure(job, error)
