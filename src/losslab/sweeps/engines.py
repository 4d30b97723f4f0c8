"""The one place where jobs start: from wherever their folders stand, through an engine, to their results."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch

from losslab import interrupts, terminal
from losslab.config import build
from losslab.config.engine import batches_key, engine_for
from losslab.evaluation.scoring import require_same_data
from losslab.jobs import crowding, memory, saving
from losslab.jobs.devices import generators_kept
from losslab.jobs.display import introduce
from losslab.jobs.environment import software
from losslab.jobs.member import Member
from losslab.jobs.notices import notices
from losslab.jobs.scoring import score_run
from losslab.runs.job import Job, grouped
from losslab.runs.result import Result
from losslab.runs.status import start


def run(jobs: Sequence[Job], worker: int = 0, single: bool = False, epochs: float = math.inf) -> None:
    """Train one job, or a cohort. The caller holds their folders' locks. A `single` run has the terminal.
    The cohort engine pauses after so many `epochs`."""
    interrupts.check()
    results = [replace(Result.of(job), job=job) for job in jobs]
    lead, devices = jobs[0], build.devices(jobs[0], worker)
    # A sweep's job that is resumed by itself keeps its engine, and with it its rounding.
    alone = single and results[0].environment.get("engine") != "cohort"
    engine = engine_for(lead, len(devices.chosen), alone, build.has_trainable_loss(lead))
    with memory.explained(), crowding.adapting(), generators_kept(devices.chosen[0]):
        # Until the members are built nothing is written, so bad input leaves a folder as it was.
        members = []
        for group in grouped(results, lambda result: batches_key(result.job)):
            setup = build.setup(group[0].job, devices, single)
            memory.require_room(memory.member_bytes(lead, setup.data))
            for result in group:
                require_same_data(result, setup.data)
            members += [build.member(result, setup) for result in group]
        saving.resume(members)
        if single:
            for notice in notices(lead, devices):
                terminal.say(notice, "yellow")
            introduce(members[0], setup.data, str(devices), engine)
        figures = single and lead.value("figures")
        if engine == "cohort":
            _through_cohort(members, figures, epochs)
        else:
            _through_lightning(members[0], figures)


def _through_cohort(members: Sequence[Member], figures: bool, epochs: float) -> None:
    from losslab.cohorts.loop import Cohort
    from losslab.cohorts.stack import is_chain

    if not (chain := is_chain(members[0].head)):
        terminal.say(
            f"{type(members[0].head).__name__}.forward is more than a chain of known layers, "
            "so the members of a cohort run through it one by one."
        )
    # An edited `forward` may draw random numbers, which each seed must draw for itself.
    for group in [members] if chain else grouped(members, lambda member: member.setup):
        cohort = Cohort(group, chain)
        _start(group, "cohort")
        cohort.fit(epochs)
        for member in group:
            if cohort.over or member.stopped:
                score_run(member, figures)
            interrupts.check()


def _through_lightning(member: Member, figures: bool) -> None:
    from losslab.training.fit import fit
    from losslab.training.loggers import close_loggers, open_loggers

    job = member.result.job
    callbacks, loggers = build.callbacks(job), open_loggers(build.loggers(job))
    _start([member], "lightning")
    result = member.result
    try:
        try:
            fit(member, callbacks, loggers)
        finally:
            interrupts.check()  # under DDP a signal arrives here as the death of a process
        result = score_run(member, figures)
    finally:
        close_loggers(loggers, result)


def _start(members: Sequence[Member], engine: str) -> None:
    for member in members:
        result, setup, monitor = member.result, member.setup, member.selection.keeping.keys[0]
        result.link = member.spec.link
        result.positive = member.spec.positive
        result.metric = member.selection.metric
        result.monitor = None if setup.trainer["limit_val_batches"] == 0 or monitor == "epoch" else monitor
        result.environment = software() | {
            "engine": engine,
            "device": str(setup.devices),
            "cohort": len(members),
            "threads": torch.get_num_threads(),
            "precision": setup.devices.precision,
            "lr": member.lr,
            "data_checksum": setup.data.checksum,
            "data_notes": setup.data.notes,
        }
        start(result)
