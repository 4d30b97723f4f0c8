"""Scoring a model on labelled data. Training and `eval` share this, so they agree exactly."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from losslab.data.dataset import Dataset, Split, checksum
from losslab.data.npz import NpzFile
from losslab.data.pictures.files import SUFFIXES
from losslab.data.pixels import Pixels
from losslab.errors import LosslabError, Unlabelled, suggest
from losslab.evaluation.inputs import ReadOptions
from losslab.evaluation.model import Model, classify_together
from losslab.runs.checkpoints import ModelSpec
from losslab.runs.result import Result
from losslab.runs.scores import Scored


def score_splits(model: Model, data: Dataset) -> dict[str, Scored]:
    return {
        name: model.score(split) for name, split in [("val", data.val), ("test", data.test)] if len(split)
    }


def score_together(models: Sequence[Model], splits: Sequence[Split]) -> tuple[Model, Scored]:
    """The same samples, as each model takes them. Returns their scores, and a model that can read those."""
    model, split = models[0], splits[0]
    if len(models) == 1:
        return model, model.score(split)
    log_p, predictions = classify_together(models, (split.x for split in splits))
    # The softmax link leaves log-probabilities as they are.
    reader = replace(model, spec=replace(model.spec, link="softmax"))
    return reader, Scored(log_p.T, predictions, split.y.numpy(), split.rows.numpy())


def with_own_test(data: Dataset, path: Path) -> Dataset:
    """The test split is read as `eval` would read it, with the preprocessing that training has fitted."""
    test = labelled(path, ModelSpec({}, None, "", data.classes, data.encoder), ReadOptions())
    # A table's features differ from split to split, and its file does not.
    content = torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.uint8) if path.is_file() else test.x
    seen = {sample.tobytes() for split in (data.train, data.val) for sample in split.x.numpy()}
    notes = [*data.notes, f"Test split: the {len(test):,} samples of {path.name}."]
    if copies := sum(sample.tobytes() in seen for sample in test.x.numpy()):
        notes.append(f"{copies:,} of those repeat samples in data.path, and may be answered from memory.")
    return replace(
        data, test=test, own_test=True, notes=notes, checksum=data.checksum + checksum(content, test.y)
    )


def labelled(path: Path, spec: ModelSpec, reading: ReadOptions) -> Split:
    """A labelled table, archive or picture folder, as the model's input."""
    from losslab.data.arrays import as_pictures, as_table
    from losslab.data.pictures.folder import labelled_pictures, read_pictures, split_folders
    from losslab.evaluation.table_inputs import read_rows

    encoder, source = spec.encoder, cast(Any, path)
    if isinstance(encoder, Pixels) and path.is_dir():
        paths, labels = labelled_pictures(split_folders(path, []).get("test", path))
        return _split(_indices(path, labels, spec.classes), read_pictures(paths, encoder)[0])
    if isinstance(encoder, Pixels) and SUFFIXES.search(path.name):
        raise Unlabelled(f"{path} is one picture, without a label to score by.")
    if path.suffix.lower() == ".npz":
        archive = NpzFile.read(path)
        x, texts = archive.x(archive.splits[-1]), archive.labels(archive.splits[-1])
        if isinstance(encoder, Pixels) and (pictures := as_pictures(x)) is not None:
            if pictures.shape[1:] != encoder.shape:
                raise LosslabError(
                    f"{path} has pictures of {x.shape[1:]}, and the run takes {encoder.shape}."
                )
            return _split(_indices(path, texts.tolist(), spec.classes), encoder.prepare(pictures))
        source = as_table(str(path), x, texts)
    inputs, y = read_rows(source, spec, reading, labelled=True)
    return _split(y, inputs.x)


def _split(y: Tensor, x: Tensor) -> Split:
    return Split(x, y, torch.arange(len(y)))


def _indices(path: Path, labels: list[str], classes: list[str]) -> Tensor:
    place = {name: index for index, name in enumerate(classes)}
    if (label := min(set(labels) - set(classes), default=None)) is not None:
        raise LosslabError(f"{path}: '{label}' is not one of the run's classes. {suggest(label, classes)}")
    return torch.tensor([place[label] for label in labels])


def require_same_data(result: Result, data: Dataset) -> None:
    if result.environment.get("data_checksum", data.checksum) != data.checksum:
        source = result.job.value("data.path") or result.job.value("data.root") or result.job.choices["data"]
        source = f"{source} or {own}" if (own := result.job.value("data.test_path")) else source
        raise LosslabError(f"The data in {source} has changed since {result.job.folder} was trained on it.")
