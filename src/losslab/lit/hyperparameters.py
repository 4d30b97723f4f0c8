"""Between a classifier's arguments and the plain values that its checkpoints hold."""

import io
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import lightning
import torch
from lightning.pytorch import LightningModule

from losslab.errors import LosslabError, look_up
from losslab.models.heads import HEADS
from losslab.models.losses import LOSSES, Loss
from losslab.models.names import OWN, plain
from losslab.models.optimizers import OPTIMIZERS
from losslab.models.schedules import SCHEDULES
from losslab.runs.checkpoints import Checkpoint, Snapshot, is_run_checkpoint
from losslab.runs.folders import is_run
from losslab.runs.result import Result


def save(module: LightningModule, arguments: Mapping[str, Any]) -> None:
    """`save_hyperparameters`, with names in place of objects, so that checkpoints hold no code.

    Called within a constructor, Lightning's would also take the arguments of any constructor that called
    that one. What `Classifier` has saved already stays, such as the link that "auto" came to.
    """
    own = {
        key: value for key, value in arguments.items() if key not in ("self", "__class__", "head", "options")
    }
    module.save_hyperparameters(plain(own) | dict(module.hparams))


def named(choice: Any, table: Mapping[str, Any], what: str) -> Any:
    """The object for a name. A checkpoint only describes a user's own, so that fails once it is used."""
    if not isinstance(choice, str):
        return choice
    return partial(_not_stored, what, choice) if choice.startswith(OWN) else look_up(table, choice, what)


def loss(choice: str | Loss, label_smoothing: float, options: Mapping[str, Any]) -> Loss:
    if isinstance(choice, Loss):
        return choice
    if not isinstance(choice, str):
        raise LosslabError(f"loss must be one of {', '.join(LOSSES)}, or a losslab.models.losses.Loss.")
    if choice.startswith(OWN):
        return type("NotStored", (Loss,), {"terms": partial(_not_stored, "loss", choice)})()
    if choice.endswith("hinge") and label_smoothing:
        raise LosslabError("label_smoothing must be 0 under the hinge loss: a margin needs one true class.")
    return look_up(LOSSES, choice, "loss")(label_smoothing, **options)


def _not_stored(what: str, description: str, *_: Any, **__: Any) -> NoReturn:
    raise LosslabError(
        f"A checkpoint holds no code, and so not its {what}, {description.removeprefix(OWN)}. "
        f"Give that again, as in load_from_checkpoint(path, {what}=...)."
    )


def state_dict(snapshot: Snapshot) -> dict[str, torch.Tensor]:
    """As a `Classifier` names its weights."""
    parts = {"head": snapshot.weights, "loss_state": snapshot.loss}
    return {f"{part}.{name}": weight for part in parts for name, weight in parts[part].items()}


def as_lightning_checkpoint(path: Any, head_class: type | None) -> Any:
    """A run's checkpoint as a file of Lightning's kind. Anything else is returned as it is."""
    if not (isinstance(path, str | os.PathLike) and is_run_checkpoint(Path(path))):
        return path
    checkpoint = Checkpoint.read(Path(path))
    spec, snapshot = checkpoint.spec, checkpoint.snapshot
    arguments = (spec.training or _training_of(Path(path).parent.parent)) | {
        "classes": len(spec.classes),
        "threshold": snapshot.threshold,
    }
    if head_class:
        if HEADS.get(spec.head["_target_"]) is not head_class:
            raise LosslabError(f"{path} holds a {spec.head['_target_']}, and no {head_class.__name__}.")
        arguments |= spec.head_options | {"features": spec.encoder.width}
    content = {
        "hyper_parameters": arguments | {"link": spec.link},
        "state_dict": state_dict(snapshot),
        "pytorch-lightning_version": lightning.__version__,
    }
    file = io.BytesIO()
    torch.save(content, file)
    file.seek(0)
    return file


def _training_of(folder: Path) -> dict[str, Any]:
    """A checkpoint of format 1 does not say how it was trained, but its run folder does."""
    if not is_run(folder):
        return {"loss": f"{OWN}which format 1 does not name"}
    job = Result.read(folder).job
    names: dict[str, Mapping[str, Any]] = {"loss": LOSSES, "optimizer": OPTIMIZERS, "scheduler": SCHEDULES}
    found = {
        group: f"{'' if job.value(group) in known else OWN}{job.value(group)}"
        for group, known in names.items()
    }
    keys = ("loss.label_smoothing", "optimizer.lr", "optimizer.weight_decay", "penalty.l1", "penalty.l2")
    return found | {key.partition(".")[2]: job.settings[key] for key in keys if key in job.settings}
