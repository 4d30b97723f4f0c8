"""Figures made of small pictures. One mosaic in one set of axes draws far faster than a grid of axes."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from losslab.figures.style import RIGHT, SIGNED, WRONG, canvas, clip


def samples(
    title: str, pictures: np.ndarray, guesses: Sequence[str], truths: Sequence[str], confidence: np.ndarray
) -> Figure:
    """Pictures [n, channels, height, width] of bytes, each under its prediction."""
    captions = [
        f"{clip(guess, 10)} ({sure:.0%})" + ("" if guess == truth else f"\ntrue: {clip(truth, 11)}")
        for guess, truth, sure in zip(guesses, truths, confidence, strict=True)
    ]
    colors = [RIGHT if guess == truth else WRONG for guess, truth in zip(guesses, truths, strict=True)]
    return _mosaic(title, pictures.transpose(0, 2, 3, 1) / 255, 5, captions, colors, gap=0.5)


def weights(title: str, rows: np.ndarray, names: Sequence[str] = ()) -> Figure:
    """Weights [n, channels, height, width] as pictures, each on its own scale."""
    rows = rows.transpose(0, 2, 3, 1)
    tiles = 0.5 + 0.5 * rows / np.maximum(np.abs(rows).max((1, 2, 3), keepdims=True), 1e-12)
    if rows.shape[-1] == 1:
        tiles, title = SIGNED(tiles[..., 0])[..., :3], f"{title} (orange positive, blue negative)"
    if names:
        return _mosaic(title, tiles, 5, [clip(name) for name in names], ["black"] * len(names), gap=0.3)
    return _mosaic(title, tiles, 8, [], [], gap=0.08)


def _mosaic(
    title: str, tiles: np.ndarray, columns: int, captions: Sequence[str], colors: Sequence[str], gap: float
) -> Figure:
    (height, width), rows = tiles.shape[1:3], math.ceil(len(tiles) / columns)
    side = max(height, width)
    pad = max(1, round(gap * side))
    pitch = side + pad
    sheet = np.ones((rows * pitch, columns * pitch, 3))
    corners = [(i // columns * pitch + pad, i % columns * pitch + pad // 2) for i in range(len(tiles))]
    for tile, (top, left) in zip(tiles, corners, strict=True):
        sheet[top : top + height, left : left + width] = tile
    figure, axes = canvas(5.6, 5.4 * rows / columns + 0.45, left=0.1, right=0.1, bottom=0.1)
    axes.imshow(sheet.clip(0, 1), interpolation="nearest")
    axes.set_axis_off()
    axes.set_title(title)
    for caption, color, (top, left) in zip(captions, colors, corners, strict=False):
        x, y = left + width / 2 - 0.5, top - 0.5 - side / 28
        axes.text(x, y, caption, ha="center", va="bottom", size=8, color=color)
    return figure
