"""Scoring a model on labelled data. Training and `eval` share this, so they agree exactly."""

from pathlib import Path

import torch

from losslab.data.dataset import Dataset, Split
from losslab.data.pixels import Pixels
from losslab.errors import LosslabError, suggest
from losslab.evaluation.model import Model
from losslab.runs.checkpoints import ModelSpec
from losslab.runs.result import Result
from losslab.runs.scores import Scored


def score_splits(model: Model, data: Dataset) -> dict[str, Scored]:
    return {
        name: model.score(split) for name, split in [("val", data.val), ("test", data.test)] if len(split)
    }


def labelled(path: Path, spec: ModelSpec, encoding: str | None, decimal: str) -> Split:
    """A labelled table or picture folder, as the model's input."""
    from losslab.data.pictures.folder import labelled_pictures, read_pictures
    from losslab.evaluation.table_inputs import read_rows

    encoder, classes = spec.encoder, spec.classes
    if path.is_dir() and isinstance(encoder, Pixels):
        paths, labels = labelled_pictures(path)
        for label in set(labels) - set(classes):
            raise LosslabError(
                f"{path / label} is not named for one of the run's classes. {suggest(label, classes)}"
            )
        x, y = read_pictures(paths, encoder), torch.tensor([classes.index(label) for label in labels])
    else:
        inputs, y = read_rows(path, spec, encoding, decimal, labelled=True)
        x = inputs.x
    return Split(x, y, torch.arange(len(y)))


def require_same_data(result: Result, data: Dataset) -> None:
    if result.environment.get("data_checksum", data.checksum) != data.checksum:
        source = result.job.value("data.path") or result.job.value("data.root") or result.job.choices["data"]
        raise LosslabError(f"The data in {source} has changed since {result.job.folder} was trained on it.")
