"""Choosing a run's figures, and writing them as PNG files and for TensorBoard."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from losslab import files
from losslab.data.columns import Columns
from losslab.data.dataset import Dataset, Split
from losslab.data.pixels import Pixels
from losslab.evaluation.measures import confusion
from losslab.evaluation.model import Model
from losslab.figures import charts, tiles
from losslab.figures.style import render, styled
from losslab.models.penalties import weights
from losslab.runs import events
from losslab.runs.result import Record
from losslab.runs.scores import Scored

_TITLES = {"train": "training", "val": "validation", "test": "test"}

Figures = Iterator[tuple[str, Figure]]  # with their files' names


def draw_run(
    folder: Path, history: Sequence[Record], model: Model, data: Dataset, scores: Mapping[str, Scored]
) -> None:
    """The last split in `scores` is the one shown, or without any the training split."""
    *_, (name, scored) = (scores or {"train": model.score(data.train)}).items()
    with styled():
        pngs = _write(folder, [("curves", charts.curves(history)), *_of_model(model, data)])
    pngs |= draw_split(folder, model, getattr(data, name), scored, _TITLES[name])
    summaries = [events.image(f"figures/{name}", png) for name, png in pngs.items()]
    summaries += [events.histogram(f"weights/{name}", values) for name, values in _layers(model).items()]
    events.EventFile(folder, "figures").append((max(0, len(history) - 1), summary) for summary in summaries)


def draw_split(folder: Path, model: Model, split: Split, scored: Scored, name: str) -> dict[str, bytes]:
    with styled():
        return _write(folder, _of_split(model, split, scored, name))


def _write(folder: Path, figures: Iterable[tuple[str, Figure]]) -> dict[str, bytes]:
    pngs = {name: render(figure) for name, figure in figures}
    files.write_together({folder / f"figures/{name}.png": png for name, png in pngs.items()})
    return pngs


def _of_split(model: Model, split: Split, scored: Scored, name: str) -> Figures:
    classes, answers = model.spec.classes, model.answers(scored)
    log_confidence = answers.log_p_of(answers.predictions)
    confidence = np.exp(log_confidence)
    yield "confusion", charts.confusion(confusion(answers), classes, name)
    yield "reliability", charts.reliability(confidence, answers.correct, name)

    def samples(title: str, rows: np.ndarray) -> Figure:
        guesses, truths = ([classes[c] for c in y[rows]] for y in (scored.predictions, scored.labels))
        return tiles.samples(f"{title} ({name})", split.x.numpy()[rows], guesses, truths, confidence[rows])

    if isinstance(model.spec.encoder, Pixels):
        yield "predictions", samples("Predictions", np.random.RandomState(0).permutation(len(split))[:25])
        if len(wrong := np.flatnonzero(~answers.correct)):
            worst = wrong[np.argsort(-log_confidence[wrong])]
            yield "mistakes", samples("The most confident mistakes", worst[:25])


def _of_model(model: Model, data: Dataset) -> Figures:
    layers, encoder = _layers(model), data.encoder
    yield "histograms", charts.histograms(layers)
    first = next(iter(layers.values()))
    if isinstance(encoder, Pixels) and first.shape[1:] == (encoder.width,):
        pictures = first.reshape(-1, *encoder.shape)
        if len(layers) == 1:
            names = data.classes[-len(first) :]  # a single row is the positive class's
            yield "weights", tiles.weights("Class templates", pictures[:25], names[:25])
        else:
            strongest = np.argsort(-np.linalg.norm(first, axis=1))[:64]
            yield "weights", tiles.weights("Strongest first-layer filters", pictures[strongest])
    elif isinstance(encoder, Columns) and [column.categories for column in encoder.columns] == [None, None]:
        mean, std = np.array([(column.mean, column.std) for column in encoder.columns]).T

        def predict(points: np.ndarray) -> np.ndarray:
            return model.classify(torch.from_numpy((points - mean) / std).float())[2]

        x, names = data.train.x.numpy() * std + mean, [column.name for column in encoder.columns]
        yield "regions", charts.regions(predict, x, data.train.y.numpy(), data.classes, names)


def _layers(model: Model) -> dict[str, np.ndarray]:
    return {
        f"layer {number}": w.detach().numpy() for number, w in enumerate(weights(model.head.parameters()), 1)
    }
