"""Dividing a sweep into cohorts, and the machine among workers.

The plan follows from all of the sweep's jobs, finished or not. A resumed sweep therefore has the
same cohorts and threads, and with them the same rounding.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import loky
import torch

from losslab import build
from losslab.errors import LosslabError
from losslab.evaluation.assess import require_same_data
from losslab.runs.job import Job
from losslab.runs.result import Result
from losslab.training import devices, memory
from losslab.training.notices import notices

WORKER_BYTES = 2 << 30


@dataclass(frozen=True)
class Plan:
    cohorts: list[list[Job]]
    workers: int
    threads: int  # of each worker
    notes: list[str]  # for the user


def plan(jobs: Sequence[Job], workers: int | str, cohort_size: int, cohort_megabytes: int) -> Plan:
    kinds = {
        devices.kind_of(accelerator)[0] for accelerator in {job.value("trainer.accelerator") for job in jobs}
    }
    groups: dict[object, list[Job]] = {}
    for job in sorted(jobs, key=_neighbourhood):
        groups.setdefault(build.cohort_key(job) or job.folder, []).append(job)

    cohorts, errors, notes, largest = [], [], [], 0
    for group in groups.values():
        try:
            remarks, data = notices(group[0]), build.dataset(group[0])
            memory.require_room(needed := build.member_bytes(group[0], data))
        except LosslabError as error:  # these jobs will fail one by one, and the others go on
            errors.append(error)
            fitting = 1
        else:
            notes += [note for note in [*remarks, *data.notes] if note not in notes]
            fitting, largest = (cohort_megabytes << 20) // needed, max(largest, needed)
            for job in group:  # or the jobs that are left would be averaged with others on other data
                require_same_data(Result.of(job), data)
        cohorts += _divide(group, math.ceil(len(group) / max(1, min(cohort_size, fitting))))
    if len(errors) == len(groups):
        raise errors[0]  # no job can run

    cores = min(torch.get_num_threads(), loky.cpu_count())
    if any(map(build.several_devices, jobs)):
        workers = 1
    elif workers == "auto":
        room = max(1, memory.capacity() // (WORKER_BYTES + largest))
        workers = min(cores if kinds == {"cpu"} else max(map(devices.count, kinds)), room)
    workers = min(int(workers), len(cohorts))
    if len(cohorts) % workers == 1 and len(cohorts[-1]) >= workers:  # or all but one would wait for it
        cohorts[-1:] = _divide(cohorts[-1], workers)
    return Plan(cohorts, workers, max(1, cores // workers), notes)


def _neighbourhood(job: Job) -> tuple[str, ...]:
    """Neighbours share their loaded data, and within a cohort the computing of their loss. The rest
    makes the cohorts the same in whatever order the values were typed."""
    return str(job.config["data"]), str(job.config["loss"]), job.text("model.link"), str(job.config)


def _divide(jobs: list[Job], parts: int) -> list[list[Job]]:
    return [jobs[len(jobs) * i // parts : len(jobs) * (i + 1) // parts] for i in range(parts)]
