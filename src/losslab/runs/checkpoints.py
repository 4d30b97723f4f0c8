"""Checkpoints hold tensors and plain values only, and are enough by themselves to predict."""

import io
import pickle
import zipfile
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from losslab import files
from losslab.data.columns import Column, Columns
from losslab.data.dataset import Encoder
from losslab.data.pixels import Pixels
from losslab.errors import LosslabError
from losslab.runs.migrations import FORMAT, migrated
from losslab.runs.result import Record

Weights = dict[str, Tensor]


@dataclass(frozen=True)
class ModelSpec:
    """All of a model but its weights."""

    head: dict[str, Any]  # the `model` group's settings
    choice: str | None  # and the name of its option
    link: str
    classes: list[str]
    encoder: Encoder
    positive: int = 1  # of two classes, the rarer, which F1 is about
    # The arguments of `Classifier` that it was trained with.
    training: dict[str, Any] = field(default_factory=dict)

    @property
    def head_options(self) -> dict[str, Any]:
        return {key: value for key, value in self.head.items() if key != "_target_"}


@dataclass(frozen=True)
class Snapshot:
    """The weights at one point of training."""

    weights: Weights
    epoch: int  # the last one that they were trained in; −1 before any
    merit: tuple[float, ...] = ()  # on validation data; higher is better
    threshold: float | None = None  # the log-odds from which on the second of two classes is predicted
    loss: Weights = field(default_factory=dict)  # the loss's own parameters, if it has any


@dataclass(frozen=True)
class Progress:
    """What resuming needs besides the weights."""

    step: int
    history: list[Record]
    optimizer: list[dict[str, Any]]  # one state a parameter
    scaler: dict[str, Any]  # of 16-mixed
    best: Snapshot | None
    callbacks: dict[str, Any] = field(default_factory=dict)  # the states of the user's


@dataclass(frozen=True)
class Checkpoint:
    """The content of best.ckpt or last.ckpt."""

    spec: ModelSpec
    snapshot: Snapshot
    progress: Progress | None = None  # last.ckpt has it

    def to_bytes(self) -> bytes:
        encoder = "pixels" if isinstance(self.spec.encoder, Pixels) else "columns"
        content = {"format": FORMAT, "model": asdict(self.spec), "input": encoder, **vars(self.snapshot)}
        if self.progress:
            best = self.progress.best
            content["progress"] = vars(self.progress) | {"best": best and vars(best)}
        buffer = io.BytesIO()
        torch.save(content, buffer)
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        stored = migrated(_load(path), "checkpoint", path)
        try:
            model, progress = stored.pop("model"), stored.pop("progress", None)
            encoder = model.pop("encoder")
            if stored.pop("input") == "pixels":
                encoder = Pixels(**encoder)
            else:
                encoder = Columns([Column(**column) for column in encoder.pop("columns")], **encoder)
            if progress:
                progress = Progress(**progress | {"best": progress["best"] and Snapshot(**progress["best"])})
            return cls(ModelSpec(**model, encoder=encoder), Snapshot(**stored), progress)
        except (KeyError, TypeError, AttributeError) as error:
            raise LosslabError(f"{path} was not written by losslab.") from error


def _load(path: Path) -> Any:
    content = io.BytesIO(files.read(path))
    try:
        if zipfile.ZipFile(content).testzip():  # torch does not check the archive's checksums
            raise zipfile.BadZipFile
        content.seek(0)
        return torch.load(content, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise LosslabError(f"{path} holds a pickled object, so it was refused. Nothing in it ran.") from error
    except (zipfile.BadZipFile, RuntimeError, EOFError, ValueError) as error:
        raise LosslabError(f"{path} is truncated or damaged, or is not a checkpoint.") from error


def is_run_checkpoint(path: Path) -> bool:
    """As opposed to one of Lightning's. A run's opens with the key "format", so nothing is unpickled."""
    with suppress(OSError, zipfile.BadZipFile, StopIteration), zipfile.ZipFile(path) as archive:
        index = archive.read(next(name for name in archive.namelist() if name.endswith("data.pkl")))
        return b"format" in index[:32]
    return False
