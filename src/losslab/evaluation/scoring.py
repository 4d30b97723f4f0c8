"""Scoring a model on labelled data. Training and `eval` share this, so they agree exactly."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from losslab.data.dataset import Dataset, Split, checksum
from losslab.data.pixels import Pixels
from losslab.errors import LosslabError, suggest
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
    reader = replace(
        model, spec=replace(model.spec, link="softmax")
    )  # which leaves log-probabilities as they are
    return reader, Scored(log_p.T, predictions, split.y.numpy(), split.rows.numpy())


def with_own_test(data: Dataset, path: Path) -> Dataset:
    """The test split is read as `eval` would read it, with the preprocessing that training has fitted."""
    test = labelled(path, ModelSpec({}, None, "", data.classes, data.encoder), None, "auto")
    # A table's features differ from split to split, and its file does not.
    content = torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.uint8) if path.is_file() else test.x
    seen = {sample.tobytes() for split in (data.train, data.val) for sample in split.x.numpy()}
    notes = [*data.notes, f"Test split: the {len(test):,} samples of {path.name}."]
    if copies := sum(sample.tobytes() in seen for sample in test.x.numpy()):
        notes.append(f"{copies:,} of those repeat samples in data.path, and may be answered from memory.")
    return replace(
        data, test=test, own_test=True, notes=notes, checksum=data.checksum + checksum(content, test.y)
    )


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
        source = f"{source} or {own}" if (own := result.job.value("data.test_path")) else source
        raise LosslabError(f"The data in {source} has changed since {result.job.folder} was trained on it.")
