"""Sweeps: handing the jobs to a launcher, and reporting at the end."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from losslab import interrupts, terminal
from losslab.config.arguments import CommandLine
from losslab.config.compose import Composer, choices_of, for_the_task, to_path
from losslab.config.hydra_internals import Callbacks
from losslab.config.quoting import quote
from losslab.errors import LosslabError
from losslab.runs.damage import checked_result
from losslab.runs.folders import SweepPlan
from losslab.runs.job import Job
from losslab.runs.result import Result
from losslab.runs.status import record_failure
from losslab.sweeps.grid import uses_cohorts
from losslab.sweeps.progress import following
from losslab.sweeps.report import report
from losslab.sweeps.workers import Workers


def begin(planned: SweepPlan, line: CommandLine, master: DictConfig) -> None:
    planned.write()
    if planned.jobs and uses_cohorts(master):
        run_rest(planned)
        return
    overrides = [*line.overrides, f"hydra.sweep.dir={quote(str(planned.folder))}"]
    if "direction" in master.hydra.sweeper:  # Optuna's default would search for the worst accuracy
        overrides.insert(0, "++hydra.sweeper.direction=maximize")
    config = line.composer.compose(overrides, RunMode.MULTIRUN)
    setup: dict[str, Any] = {
        "hydra_context": HydraContext(line.composer.loader, Callbacks(config)),
        "config": config,
    }
    with _reported(planned, Workers()), interrupts.immediate(), _tolerating_killed_jobs(master, planned):
        if planned.jobs:
            launcher = Plugins.instance().instantiate_launcher(task_function=task, **setup)
            launcher.launch(
                [[*job.overrides, f"hydra.sweep.subdir={job.folder.name}"] for job in planned.jobs], 0
            )
        else:
            terminal.say(f"Searching in {terminal.short(planned.folder)}")
            sweeper = Plugins.instance().instantiate_sweeper(task_function=task, **setup)
            sweeper.sweep(for_the_task(line.overrides))


@contextmanager
def _tolerating_killed_jobs(master: DictConfig, planned: SweepPlan) -> Iterator[None]:
    """submitit's launcher raises at the first job that was killed, and stops waiting for the others."""
    if "submitit" not in master.hydra.launcher._target_:
        yield
        return
    from unittest import mock

    import submitit

    results = submitit.Job.results

    def results_or_none(job: Any) -> list[JobReturn]:
        try:
            return results(job)
        except submitit.core.utils.UncompletedJobError:
            return [JobReturn(status=JobStatus.COMPLETED, _return_value=-math.inf)]

    with mock.patch.object(submitit.Job, "results", results_or_none):
        yield
    logs = terminal.short(planned.folder / ".submitit")
    command = terminal.command("train", f"resume={terminal.short(planned.folder)}")
    for job in SweepPlan.read(planned.folder).jobs:
        if checked_result(job).status in ("running", "interrupted"):
            record_failure(
                job, LosslabError(f"It was killed or timed out; see {logs}. Finish with: {command}")
            )


def run_rest(planned: SweepPlan) -> None:
    with Workers(planned.launcher["workers"] if len(planned.jobs) > 1 else 1) as workers:
        from losslab.sweeps.search import stages  # these import torch, while the first helper does too
        from losslab.sweeps.stages import Stage, run_stage

        with _reported(planned, workers):
            for number, stage in enumerate(stages(planned) if planned.listed else []):
                run_stage(stage, workers, planned.launcher, introduce=number == 0)
            if left := [job for job in planned.jobs[len(planned.listed) :] if not Result.of(job).finished]:
                run_stage(Stage(left), workers, planned.launcher, introduce=not planned.listed)


@contextmanager
def _reported(planned: SweepPlan, workers: Workers) -> Iterator[None]:
    with following(planned.jobs):
        yield
    with interrupts.immediate():
        report(planned.folder, checked=planned.jobs or SweepPlan.read(planned.folder).jobs, workers=workers)


def task(config: DictConfig) -> float:
    """Hydra's task function, for launchers other than the default. Returns the job's merit."""
    from losslab.sweeps.stages import run_cohort

    hydra = HydraConfig.get()
    overrides: Any = OmegaConf.to_container(hydra.overrides.task)
    job = Composer.create().checked(config, choices_of(hydra), overrides, to_path(hydra.runtime.output_dir))
    if not Result.of(job).finished:  # Slurm may run a job twice
        with interrupts.deferred():
            run_cohort([job])
    return _merit(job)


def launch_batch(
    loader: ConfigLoader,
    master: DictConfig,
    batch: Sequence[Sequence[str]],
    first: int,
    options: dict[str, Any],
) -> list[JobReturn]:
    """The default launcher's answer to a sweeper plugin, which asks for its jobs a batch at a time."""
    from losslab.sweeps.stages import Stage, run_stage

    composer, folder = Composer(loader), to_path(master.hydra.sweep.dir)
    jobs = [
        composer.job(overrides, folder / f"job-{number}") for number, overrides in enumerate(batch, first)
    ]
    with interrupts.deferred(), Workers() as workers:
        run_stage(Stage(jobs), workers, options, introduce=first == 0)
    for job in jobs:
        terminal.say(f"{job.folder.name}  {_merit(job):.4f}  {' '.join(job.overrides)}")
    return [JobReturn(job.overrides, status=JobStatus.COMPLETED, _return_value=_merit(job)) for job in jobs]


def _merit(job: Job) -> float:
    """The validation metric, or minus the NLL or Brier score. A job that diverged or failed gets the
    worst value, so that a search goes on and steers away from it."""
    from losslab.evaluation.metrics import METRICS, gain

    result = Result.of(job)
    name = result.metric or "acc"
    merit = gain(f"val/{name}", result.metrics.get(f"val/{name}"))
    return max(merit, 0.0) if METRICS[name].is_score else merit
