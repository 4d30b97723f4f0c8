"""Figures of a run's numbers."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from losslab.figures.style import COLORS, MARKERS, by_epoch, canvas, clip
from losslab.runs.result import Record

LABELLED_CLASSES = 25


def curves(history: Sequence[Record]) -> Figure:
    figure, both = canvas(8, 3.2, 2)
    for axes, measure, title in zip(both, ("loss", "acc"), ("Loss", "Accuracy"), strict=True):
        for split, name, line in (("train", "training", "-"), ("val", "validation", "--")):
            points = [(r["epoch"], r[key]) for r in history if (key := f"{split}/{measure}") in r]
            if points:
                marker = "o" if len(points) < 30 else ""
                axes.plot(*zip(*points, strict=True), line, marker=marker, label=name)
        by_epoch(axes, title)
    both[1].yaxis.set_major_formatter(PercentFormatter(1))
    if history:
        both[0].legend()
    return figure


def confusion(counts: np.ndarray, classes: Sequence[str], split: str) -> Figure:
    names = [clip(name) for name in classes]
    room = 0.5 + 0.07 * max(map(len, names))
    figure, axes = canvas(4.3 + room, 4.4 + room, left=room, bottom=room)
    # The root keeps rare mistakes visible.
    share = np.sqrt(counts / np.maximum(counts.sum(1, keepdims=True), 1))
    axes.imshow(share, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set(title=f"Confusion matrix ({split})", xlabel="predicted", ylabel="true")
    if len(classes) <= LABELLED_CLASSES:
        axes.set_xticks(range(len(names)), names, rotation=90 if room > 0.75 else 0)
        axes.set_yticks(range(len(names)), names)
    if len(classes) <= 12:
        for row, column in np.argwhere(counts):
            color = "white" if share[row, column] > 0.6 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", size=8, color=color)
    return figure


def reliability_line(axes: Axes, confidence: np.ndarray, correct: np.ndarray, index: int = 0) -> np.ndarray:
    """Accuracy against confidence in ten bins. Returns each bin's share of the samples."""
    bins = np.minimum((confidence * 10).astype(int), 9)
    count, stated, right = (np.bincount(bins, weights, 10) for weights in (None, confidence, correct))
    full = count >= min(10, count.max())  # a bin of a few samples shows only noise
    axes.plot(
        stated[full] / count[full], right[full] / count[full], color=COLORS[index], marker=MARKERS[index]
    )
    if not index:
        axes.plot([0, 1], [0, 1], ":", color="gray")
        axes.set(xlabel="confidence", ylabel="accuracy", xlim=(0, 1.02), ylim=(0, 1.02))
    return count / count.sum()


def reliability(confidence: np.ndarray, correct: np.ndarray, split: str) -> Figure:
    figure, axes = canvas(4.4, 4.2)
    shares = reliability_line(axes, confidence, correct)
    bars = axes.bar(np.arange(10) / 10 + 0.05, shares, 0.09, color="#dddddd")
    axes.legend(
        [*axes.lines, bars], ["this model", "perfect calibration", "share of samples"], loc="upper left"
    )
    axes.set_title(f"Reliability ({split})")
    return figure


def histograms(weights: Mapping[str, np.ndarray]) -> Figure:
    figure, axes = canvas(5.5, 3.2)
    for name, values in weights.items():
        counts, edges = np.histogram(values, bins=61)
        axes.stairs(counts / values.size / np.diff(edges), edges, label=name, linewidth=1.5)
    axes.set(title="Weights", xlabel="value", ylabel="density")
    axes.legend()
    return figure


def regions(
    predict: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    y: np.ndarray,
    classes: Sequence[str],
    names: Sequence[str],
) -> Figure:
    """Where each class is predicted, for data with two features."""
    figure, axes = canvas(4.6, 4.4)
    margin = 0.1 * np.ptp(x, axis=0) + 1e-6
    (left, bottom), (right, top) = x.min(0) - margin, x.max(0) + margin
    grid = np.stack(np.meshgrid(np.linspace(left, right, 200), np.linspace(bottom, top, 200)), -1)
    colors = predict(grid.reshape(-1, 2)).reshape(200, 200) % len(COLORS)
    axes.imshow(
        colors, ListedColormap(COLORS), vmin=-0.5, vmax=len(COLORS) - 0.5, alpha=0.22, origin="lower",
        extent=(left, right, bottom, top), aspect="auto", interpolation="nearest",
    )  # fmt: skip
    step = -(-len(x) // 2000)
    x, y = x[::step], y[::step]
    dots = [
        axes.scatter(*x[y == c].T, s=10 if len(x) > 100 else 40, c=COLORS[c], marker=MARKERS[c], linewidths=0)
        for c in range(min(len(classes), len(COLORS)))
    ]
    axes.legend(dots, [clip(name) for name in classes[: len(dots)]], loc="upper right", frameon=True)
    axes.set(title="Decision regions", xlabel=clip(names[0], 40), ylabel=clip(names[1], 40))
    return figure
