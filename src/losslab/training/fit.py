"""One job as a LightningModule and a DataModule in a stock Trainer."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from lightning.pytorch import Callback, Trainer
from lightning.pytorch.callbacks import BatchSizeFinder, LearningRateFinder, ModelSummary, ProgressBar
from lightning.pytorch.loggers import Logger, TensorBoardLogger
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from losslab.errors import LosslabError
from losslab.jobs.member import Member
from losslab.jobs.setup import Setup
from losslab.lit import classifiers, datamodules
from losslab.runs.folders import LAST
from losslab.training.checkpoint_io import RunCheckpointIO
from losslab.training.quiet import quiet
from losslab.training.recorder import Recorder, is_misconfiguration
from losslab.training.strategies import EvenShares, strategy

# Importing Lightning turns this on, for forked processes, which losslab does not use. Without a
# driver it makes every optimiser step search for one.
os.environ.pop("PYTORCH_NVML_BASED_CUDA_CHECK", None)

_CLASSIFIERS = (classifiers.LogisticClassifier, classifiers.SoftmaxClassifier, classifiers.MLPClassifier)
_DATA_MODULES: dict[str, Any] = {
    "losslab.data.image_sets": datamodules.MNISTDataModule,
    "losslab.data.tables.source": datamodules.TableDataModule,
    "losslab.data.pictures.folder": datamodules.FolderDataModule,
}


def fit(member: Member, users_callbacks: Sequence[Callback], loggers: Sequence[Logger]) -> None:
    setup = member.setup
    folder, several = member.result.job.folder, len(setup.devices.chosen) > 1
    callbacks = [*users_callbacks, Recorder(member, setup.seed, setup.display)]
    checkpoints = RunCheckpointIO(member)

    def has(kind: type) -> bool:
        return any(isinstance(callback, kind) for callback in callbacks)

    if has(BatchSizeFinder) or has(LearningRateFinder):
        raise LosslabError(
            "A finder would change the job behind its config. Sweep with -m, or use the modules in Python."
        )
    arguments: dict[str, Any] = setup.trainer | ({"enable_model_summary": True} if has(ModelSummary) else {})
    try:
        with quiet(), _torch_flags_kept():
            trainer = Trainer(
                **arguments,
                accelerator=setup.devices.kind,
                devices=len(setup.devices.chosen),
                strategy=strategy(setup.devices),
                precision=setup.devices.precision,  # type: ignore[arg-type]
                # Without this environment, a Slurm job would be taken for one rank of a larger run.
                plugins=[LightningEnvironment(), checkpoints],
                callbacks=[*callbacks, *([EvenShares(setup.batching)] if several else [])],
                logger=list(loggers) or (bool(users_callbacks) and _for_callbacks(folder)),
                default_root_dir=folder / "lightning",  # so that nothing there replaces the run's own files
                enable_progress_bar=has(ProgressBar),
                use_distributed_sampler=False,
            )
            checkpoints.loops = trainer.fit_loop.state_dict()
            resumed = folder / LAST if member.progress.history else None
            trainer.fit(_classifier(member, setup), datamodule=_data_module(setup), ckpt_path=resumed)
    except (MisconfigurationException, ValueError, RuntimeError) as error:
        if not is_misconfiguration(error):
            raise
        raise LosslabError(f"trainer: {error}") from error


def _for_callbacks(folder: Path) -> Logger:
    """A run's own curves need no logger, but callbacks such as LearningRateMonitor do."""
    return TensorBoardLogger(folder, "lightning", "", default_hp_metric=False)


def _classifier(member: Member, setup: Setup) -> classifiers.Classifier:
    spec, criterion = member.spec, member.criterion
    options: dict[str, Any] = spec.training | {
        "loss": criterion.loss,
        "optimizer": setup.optimizer,
        "scheduler": setup.schedule,
    }
    options |= {"classes": len(spec.classes), "link": spec.link}
    for kind in _CLASSIFIERS:
        if type(member.head) is kind.head_class:
            classifier = kind(features=spec.encoder.width, **spec.head_options | options)
            classifier.head = member.head  # with the weights that the job's seed gave, or that it has reached
            return classifier
    return classifiers.Classifier(member.head, **options)


@contextmanager
def _torch_flags_kept() -> Iterator[None]:
    """`deterministic` and `benchmark` are switches of the whole process, which may be a caller's."""
    on = torch.are_deterministic_algorithms_enabled()
    warns = torch.is_deterministic_algorithms_warn_only_enabled()
    benchmark = torch.backends.cudnn.benchmark
    try:
        yield
    finally:
        if on != torch.are_deterministic_algorithms_enabled():
            torch.use_deterministic_algorithms(on, warn_only=warns)
        torch.backends.cudnn.benchmark = benchmark


def _data_module(setup: Setup) -> datamodules.DataModule:
    source, batching = setup.source, setup.batching
    options = {
        "batch_size": batching.size,
        "min_batch_size": batching.shortest,
        "seed": setup.seed,
        "augment": setup.augment,
    }
    kind = _DATA_MODULES.get(source.reader.__module__)
    module = kind(**source.options, **options) if kind else datamodules.DataModule(source, **options)  # type: ignore[arg-type]
    module.dataset = setup.data  # which has been read already
    return module
