"""Dividing a sweep into cohorts, and the machine among workers.

The plan follows from all of the sweep's jobs, finished or not. A resumed sweep therefore has the
same cohorts and threads, and with them the same rounding.
"""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import loky
import torch

from losslab.config import build
from losslab.config.engine import batches_key, engine_for, steps_key
from losslab.data.batches import batch_size
from losslab.data.dataset import Dataset
from losslab.errors import LosslabError
from losslab.evaluation.scoring import require_same_data
from losslab.jobs import devices, memory
from losslab.jobs.notices import notices
from losslab.runs.job import Job, data_name, grouped
from losslab.runs.result import Result

WORKER_BYTES = 2 << 30
# Work is counted in the multiplications of a forward pass.
STEP_OVERHEAD = 4_000_000  # what a step costs in Python, however many members it serves
FULL_STEP = 5 * STEP_OVERHEAD  # beyond this, more members only crowd the processor's cache
WORTH_A_WORKER = 15_000_000_000  # about a second
SMALL_BATCH = 16_384  # values, up to which it costs little to give each member its own batch


@dataclass(frozen=True)
class Plan:
    """A job that needs Lightning counts as a cohort of one."""

    cohorts: list[list[Job]]
    workers: int
    threads: int  # of each worker
    notes: list[str]  # for the user


@dataclass(frozen=True)
class _Group:
    """Jobs that can be stacked, and what each of them takes."""

    jobs: list[Job]
    shape: Hashable  # equal for groups that can be stacked with each other
    memory: int = 1
    work: int = 0  # in a step
    steps: int = 0

    def divided(self, parts: int) -> list["_Group"]:
        ends = [len(self.jobs) * i // parts for i in range(parts + 1)]
        return [replace(self, jobs=self.jobs[start:end]) for start, end in pairwise(ends)]

    @property
    def worth_halving(self) -> bool:
        half = len(self.jobs) // 2 * self.work
        return half >= STEP_OVERHEAD and half * self.steps >= WORTH_A_WORKER


def plan(jobs: Sequence[Job], workers: int | str, cohort_size: int, cohort_megabytes: int) -> Plan:
    alike = grouped(jobs, lambda job: str(job.config["trainer"]))
    chosen = {job.folder: found for group in alike for found in [build.devices(group[0])] for job in group}
    stackable = set()
    for same in grouped(jobs, lambda job: str(job.config["loss"])):
        engine = partial(engine_for, trainable_loss=build.has_trainable_loss(same[0]))
        stackable |= {job.folder for job in same if engine(job, len(chosen[job.folder].chosen)) == "cohort"}

    def sharing(job: Job) -> Hashable:
        return (batches_key(job), steps_key(job)) if job.folder in stackable else job.folder

    groups, errors, several = [], [], len(set(map(data_name, jobs))) > 1
    notes = [notice for job in jobs for notice in notices(job, chosen[job.folder])]
    for group in grouped(sorted(jobs, key=_sort_key), sharing):
        try:
            data = build.dataset(group[0])
            memory.require_room(memory.member_bytes(group[0], data))
        except LosslabError as error:  # these jobs will fail one by one, and the others go on
            errors += [error] * len(group)
            groups += [_Group([job], job.folder) for job in group]
            continue
        notes += [f"{data_name(group[0])}: " * several + note for note in data.notes]
        for job in group:  # or the jobs that are left would be averaged with others on other data
            require_same_data(Result.of(job), data)
        lead = group[0]
        alone = _Group(group, lead.folder, memory.member_bytes(lead, data))
        groups.append(_measured(alone, data) if lead.folder in stackable else alone)
    if len(errors) == len(jobs):
        raise errors[0]  # no job can run

    cohorts = []
    for similar in grouped(groups, lambda group: group.shape):
        whole = replace(similar[0], jobs=[job for group in similar for job in group.jobs])
        useful = max(len(similar[0].jobs), FULL_STEP // max(1, whole.work))
        size = max(1, min(cohort_size, useful, (cohort_megabytes << 20) // whole.memory))
        cohorts += whole.divided(math.ceil(len(whole.jobs) / size))

    cores = min(torch.get_num_threads(), loky.cpu_count())
    kinds = {found.kind for found in chosen.values()}
    if any(len(found.chosen) > 1 for found in chosen.values()):
        workers = 1
    elif workers == "auto":
        room = max(1, memory.capacity() // (WORKER_BYTES + max(group.memory for group in groups)))
        workers = min(cores if kinds == {"cpu"} else max(map(devices.count, kinds)), room)
    # Two workers with a thread each do more than one with two, so no worker is left idle in the last round.
    while len(cohorts) % int(workers) and (large := [c for c in cohorts if c.worth_halving]):
        place = cohorts.index(max(reversed(large), key=lambda cohort: len(cohort.jobs) * cohort.work))
        cohorts[place : place + 1] = cohorts[place].divided(2)
    workers = min(int(workers), len(cohorts))
    return Plan([c.jobs for c in cohorts], workers, max(1, cores // workers), list(dict.fromkeys(notes)))


def _measured(group: _Group, data: Dataset) -> _Group:
    job, samples, width = group.jobs[0], len(data.train), data.encoder.width
    batch = min(samples, batch_size(job.value("data.batch_size"), samples))
    shape = steps_key(job), samples, len(data.val), width, len(data.classes)
    steps = max(job.value("trainer.max_steps"), (job.value("trainer.max_epochs") or 0) * samples // batch)
    work = memory.weights(job, data) * (batch + 16)  # the update costs about as much as 16 samples
    return replace(group, shape=shape if batch * width <= SMALL_BATCH else job.folder, work=work, steps=steps)


def _sort_key(job: Job) -> tuple[str, ...]:
    """Neighbours share their loaded data, and within a cohort the computing of their loss. The rest
    makes the cohorts the same in whatever order the values were typed."""
    return str(job.config["data"]), str(job.config["loss"]), job.text("model.link"), str(job.config)
