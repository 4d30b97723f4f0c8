"""Dividing a sweep into cohorts, and the machine among workers.

The plan follows from all of the sweep's jobs, finished or not. A resumed sweep therefore has the
same cohorts and threads, and with them the same rounding.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import loky
import torch

from losslab.config import build
from losslab.config.engine import cohort_key, engine_for
from losslab.errors import LosslabError
from losslab.evaluation.scoring import require_same_data
from losslab.jobs import devices, memory
from losslab.jobs.notices import notices
from losslab.runs.job import Job, grouped
from losslab.runs.result import Result

WORKER_BYTES = 2 << 30


@dataclass(frozen=True)
class Plan:
    """A job that needs Lightning counts as a cohort of one."""

    cohorts: list[list[Job]]
    workers: int
    threads: int  # of each worker
    notes: list[str]  # for the user


def plan(jobs: Sequence[Job], workers: int | str, cohort_size: int, cohort_megabytes: int) -> Plan:
    alike = grouped(jobs, lambda job: str(job.config["trainer"]))
    chosen = {job.folder: found for group in alike for found in [build.devices(group[0])] for job in group}

    def cohort_of(job: Job) -> object:
        return cohort_key(job) if engine_for(job, len(chosen[job.folder].chosen)) == "cohort" else job.folder

    groups = grouped(sorted(jobs, key=_sort_key), cohort_of)
    cohorts, errors, largest = [], [], 0
    notes = [notice for job in jobs for notice in notices(job, chosen[job.folder])]
    for group in groups:
        try:
            data = build.dataset(group[0])
            memory.require_room(needed := memory.member_bytes(group[0], data))
        except LosslabError as error:  # these jobs will fail one by one, and the others go on
            errors.append(error)
            room = 1
        else:
            notes += data.notes
            room, largest = (cohort_megabytes << 20) // needed, max(largest, needed)
            for job in group:  # or the jobs that are left would be averaged with others on other data
                require_same_data(Result.of(job), data)
        cohorts += _divide(group, math.ceil(len(group) / max(1, min(cohort_size, room))))
    if len(errors) == len(groups):
        raise errors[0]  # no job can run

    cores = min(torch.get_num_threads(), loky.cpu_count())
    kinds = {found.kind for found in chosen.values()}
    if any(len(found.chosen) > 1 for found in chosen.values()):
        workers = 1
    elif workers == "auto":
        room = max(1, memory.capacity() // (WORKER_BYTES + largest))
        workers = min(cores if kinds == {"cpu"} else max(map(devices.count, kinds)), room)
    workers = min(int(workers), len(cohorts))
    if len(cohorts) % workers == 1 and len(cohorts[-1]) >= workers:
        # One cohort is left over for a last round. Divided, it keeps every worker busy.
        cohorts[-1:] = _divide(cohorts[-1], workers)
    return Plan(cohorts, workers, max(1, cores // workers), list(dict.fromkeys(notes)))


def _sort_key(job: Job) -> tuple[str, ...]:
    """Neighbours share their loaded data, and within a cohort the computing of their loss. The rest
    makes the cohorts the same in whatever order the values were typed."""
    return str(job.config["data"]), str(job.config["loss"]), job.text("model.link"), str(job.config)


def _divide(jobs: list[Job], parts: int) -> list[list[Job]]:
    return [jobs[len(jobs) * i // parts : len(jobs) * (i + 1) // parts] for i in range(parts)]
