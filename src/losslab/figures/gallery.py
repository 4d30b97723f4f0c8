"""Choosing a run's figures, and writing them as PNG files and for TensorBoard."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from losslab import build
from losslab.data.dataset import Dataset, Split
from losslab.data.pixels import Pixels
from losslab.evaluation.metrics import confusion
from losslab.evaluation.model import Model, log_probabilities
from losslab.figures import charts, tiles
from losslab.figures.style import render, styled
from losslab.models.links import predicted
from losslab.models.penalties import weights
from losslab.runs import events, files
from losslab.runs.checkpoints import BEST, Checkpoint
from losslab.runs.result import Record, Result


def draw_featured(results: Sequence[Result]) -> None:
    for result in results:
        model = Model.restore(Checkpoint.read(result.job.folder / BEST), build.head_class(result.job))
        draw_run(result.job.folder, result.history, model, build.dataset(result.job))


def draw_run(folder: Path, history: Sequence[Record], model: Model, data: Dataset) -> None:
    splits = {"test": data.test, "validation": data.val, "training": data.train}
    name = next(name for name, split in splits.items() if len(split))
    with styled():
        pngs = _write(folder, [("curves", charts.curves(history)), *_of_model(model, data)])
    pngs |= draw_split(folder, model, splits[name], name)
    summaries = [events.image(f"figures/{name}", png) for name, png in pngs.items()]
    summaries += [events.histogram(f"weights/{name}", values) for name, values in _layers(model).items()]
    events.EventFile(folder, "figures").append((max(0, len(history) - 1), summary) for summary in summaries)


def draw_split(folder: Path, model: Model, split: Split, name: str) -> dict[str, bytes]:
    with styled():
        return _write(folder, _of_split(model, split, name))


def _write(folder: Path, figures: Iterable[tuple[str, Figure]]) -> dict[str, bytes]:
    pngs = {name: render(figure) for name, figure in figures}
    files.write_together({folder / f"figures/{name}.png": png for name, png in pngs.items()})
    return pngs


def _of_split(model: Model, split: Split, name: str) -> Iterator[tuple[str, Figure]]:
    scored, classes = model.score(split), model.blueprint.classes
    log_confidence = log_probabilities(scored.scores, model.blueprint.link).amax(0).numpy()
    confidence = np.exp(log_confidence)
    yield "confusion", charts.confusion(confusion(scored, len(classes)), classes, name)
    yield "reliability", charts.reliability(confidence, scored.correct, name)
    if isinstance(model.blueprint.encoder, Pixels):
        wrong = np.flatnonzero(~scored.correct)
        selections = {
            "predictions": ("Predictions", np.random.RandomState(0).permutation(len(split))[:25]),
            "mistakes": ("The most confident mistakes", wrong[np.argsort(-log_confidence[wrong])][:25]),
        }
        for file, (title, rows) in selections.items():
            if len(rows):
                guesses, truths = (
                    [classes[c] for c in labels[rows]] for labels in (scored.predictions, scored.labels)
                )
                yield (
                    file,
                    tiles.samples(
                        f"{title} ({name})", split.x.numpy()[rows], guesses, truths, confidence[rows]
                    ),
                )


def _of_model(model: Model, data: Dataset) -> Iterator[tuple[str, Figure]]:
    layers, encoder = _layers(model), data.encoder
    yield "histograms", charts.histograms(layers)
    first = next(iter(layers.values()))
    if isinstance(encoder, Pixels):
        if first.shape[1:] == (encoder.width,):
            pictures = first.reshape(-1, *encoder.shape)
            if len(layers) == 1:  # a single row is the positive class's
                yield (
                    "weights",
                    tiles.weights("Class templates", pictures[:25], data.classes[-len(first) :][:25]),
                )
            else:
                strongest = np.argsort(-np.linalg.norm(first, axis=1))[:64]
                yield "weights", tiles.weights("Strongest first-layer filters", pictures[strongest])
    elif [column.categories for column in encoder.columns] == [None, None]:
        mean, std = np.array([(column.mean, column.std) for column in encoder.columns]).T

        def predict(points: np.ndarray) -> np.ndarray:
            return predicted(model.scores(torch.from_numpy((points - mean) / std).float()).T).numpy()

        x, names = data.train.x.numpy() * std + mean, [column.name for column in encoder.columns]
        yield "regions", charts.regions(predict, x, data.train.y.numpy(), data.classes, names)


def _layers(model: Model) -> dict[str, np.ndarray]:
    return {
        f"layer {number}": w.detach().numpy() for number, w in enumerate(weights(model.head.parameters()), 1)
    }
