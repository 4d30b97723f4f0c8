"""Taking a cohort of jobs from wherever their folders stand to their results."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from losslab import build, interrupts, terminal
from losslab.data.dataset import Dataset
from losslab.data.module import DataModule
from losslab.errors import LosslabError
from losslab.evaluation.assess import require_same_data
from losslab.runs.checkpoints import Checkpoint
from losslab.runs.folders import LAST
from losslab.runs.job import Job
from losslab.runs.result import Result
from losslab.runs.status import start
from losslab.training import devices, memory
from losslab.training.classifier import Classifier
from losslab.training.course import Course, blames_a_flag
from losslab.training.display import Display, introduce
from losslab.training.environment import software
from losslab.training.finish import finish
from losslab.training.member import Member, diverged
from losslab.training.notices import notices
from losslab.training.quiet import quiet

# Importing Lightning turns this on, for forked processes, which losslab does not use. Without a
# driver it makes every optimiser step search for one.
os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)


def train_cohort(jobs: Sequence[Job], worker: int = 0, alone: bool = False) -> None:
    """The caller holds the folders' locks. `alone` is for a run that has the terminal to itself."""
    interrupts.check()
    results = [replace(Result.of(job), job=job) for job in jobs]
    with quiet(), memory.explained(), torch.random.fork_rng(devices=[]):
        # Until the members are built nothing is written, so bad input leaves a folder as it was.
        lead, flags = jobs[0], jobs[0].config["trainer"]
        chosen = devices.choose(flags["accelerator"], flags["devices"], str(flags["precision"]), worker)
        data = build.dataset(lead)
        memory.require_room(build.member_bytes(lead, data))
        members = _members(results, data)
        module, batches = _modules(lead, members, data, chosen)
        callbacks: list[Callback] = [Course(module)]
        if alone:
            for notice in notices(lead):
                terminal.say(notice, "yellow")
            introduce(members[0], data, str(chosen))
            callbacks += [Display(members[0], module.pace)] if flags["enable_progress_bar"] else []
        try:
            trainer = _trainer(lead, data, chosen, callbacks)
            for member in members:
                result, monitor = member.result, member.selection.keeping.keys[0]
                result.link, result.positive = member.blueprint.link, member.blueprint.positive
                result.metric = member.selection.metric
                result.monitor = monitor if trainer.limit_val_batches and monitor != "epoch" else None
                result.environment = software() | {
                    "lr": member.lr,
                    "device": str(chosen),
                    "cohort": len(members),
                    "threads": torch.get_num_threads(),
                    "precision": trainer.precision,
                    "data_checksum": data.checksum,
                    "data_notes": data.notes,
                }
                start(result)
            trainer.fit(module, datamodule=batches)
        except (MisconfigurationException, ValueError) as error:
            if not blames_a_flag(error):
                raise
            raise LosslabError(f"trainer: {error}") from error
        finally:
            interrupts.check()  # under DDP a signal arrives here as the death of a process
        for job in jobs:
            finish(job, data, figures=alone and job.config["figures"])
            interrupts.check()


def _members(results: Sequence[Result], data: Dataset) -> list[Member]:
    for result in results:
        require_same_data(result, data)
    members = [build.member(result, data) for result in results]
    saved = [Checkpoint.read(path) for result in results if (path := result.job.folder / LAST).exists()]
    if not all(checkpoint.progress for checkpoint in saved):
        raise LosslabError(f"{results[0].job.folder / LAST} holds weights only, and no state to resume from.")
    steps = {c.progress.step for c in saved if c.progress and not diverged(c.progress.history)}
    if len(saved) == len(members) and len(steps) <= 1:  # members that are out of step start again
        for member, checkpoint in zip(members, saved, strict=True):
            member.resume(checkpoint)
    return members


def _modules(
    job: Job, members: list[Member], data: Dataset, chosen: devices.Devices
) -> tuple[Classifier, DataModule]:
    batching = build.batching(job, data, len(chosen.chosen))
    whole = len(chosen.chosen) == 1 and chosen.precision == "32-true" and build.whole_epochs(job)
    module = Classifier(
        members,
        build.optimizer(job, members[0].lr, chosen.precision),
        build.schedule(job),
        len(batching) if whole else None,
    )
    load, augment = partial(build.dataset, job), build.augment(job, data)
    return module, DataModule(load, batching, augment, job.config["seed"], module.pace.progress, whole)


def _trainer(job: Job, data: Dataset, chosen: devices.Devices, callbacks: list[Callback]) -> Trainer:
    trainer = Trainer(
        **build.trainer_arguments(job, data),
        accelerator=chosen.kind,
        devices=len(chosen.chosen),
        precision=chosen.precision,  # type: ignore[arg-type]
        strategy=chosen.strategy(),
        plugins=[LightningEnvironment()],  # or a Slurm job would be taken for one rank of a larger run
        callbacks=callbacks,
        default_root_dir=job.folder,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
    )
    # Lightning's own SIGTERM handler saves nothing and exits with 0, and no argument turns it off.
    trainer._signal_connector.register_signal_handlers = interrupts.listen  # type: ignore[method-assign]
    return trainer
