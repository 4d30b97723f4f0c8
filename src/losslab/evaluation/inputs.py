"""What users predict on, as a model's input: paths, pictures, arrays and data frames."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from losslab.data.dataset import Encoder
from losslab.data.npz import NpzFile
from losslab.data.pictures.files import SUFFIXES, find_pictures, opaque
from losslab.data.pictures.preprocessing import model_input, opened
from losslab.data.pixels import Pixels, as_bytes
from losslab.errors import LosslabError, look_up
from losslab.runs.checkpoints import ModelSpec

PREVIEWS, PREVIEW_SIDE = 120, 84
_TABLES = re.compile(r"(?i)\.([ct]sv|txt|data?|parquet|pq|xls.?|ods|arff|(nd)?jsonl?|gz|bz2|xz|zst|zip|npy)$")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. By default, as the run's own was read."""

    encoding: str | None = None
    decimal: str = "auto"
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        look_up(dict.fromkeys(["auto", "point", "comma"]), self.decimal, "decimal mark")


@dataclass(frozen=True)
class Inputs:
    """Samples that are ready for a model, and what there is to say about them."""

    names: list[str] | list[int]  # paths, or row numbers from 1
    x: Tensor
    # For a picture that is not one sample, its place and its rows of x: none if it is blank, or its digits.
    # Those of a number come after the rows that the inputs have one each.
    parts: dict[int, range] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)  # a message for each file that was left out
    notes: list[str] = field(default_factory=list)
    previews: list[Image.Image] = field(default_factory=list)  # of the first pictures
    identifier: dict[str, list[str]] = field(default_factory=dict)  # a table's column that names its rows


def read_inputs(source: Any, spec: ModelSpec, reading: ReadOptions) -> Inputs:
    encoder = spec.encoder
    pixels = isinstance(encoder, Pixels)
    match source:
        case str() | os.PathLike():
            source = Path(source).expanduser()
            if not source.exists():
                raise LosslabError(f"{source} does not exist.")
            if source.is_dir():
                return picture_inputs(find_pictures(source), encoder, str(source))
            if source.suffix.lower() == ".npz":
                archive = NpzFile.read(source)
                x = archive.x(archive.splits[-1])
                return read_inputs(x[..., None] if x.ndim == 3 else x, spec, reading)  # always a batch
            if SUFFIXES.search(source.name) or (pixels and not _TABLES.search(source.name)):
                return picture_inputs([source], encoder, str(source))
        case [dict(), *_]:  # one for each row
            source = {
                name: [row.get(name) for row in source] for name in {n: 0 for row in source for n in row}
            }
        case Image.Image():
            return picture_inputs([source], encoder)
        case [Image.Image() | os.PathLike() | str(), *_] if pixels:
            return picture_inputs([s if isinstance(s, Image.Image) else Path(s) for s in source], encoder)
        case _ if not (isinstance(source, dict) or hasattr(source, "columns")):
            array = source.detach().cpu().numpy() if isinstance(source, Tensor) else source
            if isinstance(encoder, Pixels):
                return picture_inputs(_array_pictures(np.asarray(array), encoder), encoder)
            rows = np.asarray(array, None if isinstance(array, np.ndarray) else object)  # keeps mixed types
            one_feature = rows.ndim == 1 and len(encoder.layout) == 2
            rows = rows.reshape(len(rows), -1) if rows.ndim > 2 or one_feature else np.atleast_2d(rows)
            source = {str(i): column for i, column in enumerate(rows.T)}

    from losslab.evaluation.table_inputs import read_rows  # Arrow is not needed for pictures

    return read_rows(source, spec, reading)[0]


def picture_inputs(
    sources: Sequence[Path | Image.Image], encoder: Encoder, origin: str = "The input"
) -> Inputs:
    if not isinstance(encoder, Pixels):
        raise LosslabError(
            f"This run was trained on a table, so it takes a table. {origin} is a picture or a folder."
        )
    if not sources:
        raise LosslabError(f"{origin} holds no pictures.")
    x = np.zeros((len(sources), *encoder.shape), np.uint8)
    names: list[Any] = []
    previews: list[Image.Image] = []
    odd, unreadable = {}, []
    for number, source in enumerate(sources, 1):
        try:
            picture = opened(source, encoder)
        except LosslabError as error:
            unreadable.append(str(error))
            continue
        if len(found := model_input(picture, encoder, several=True)) == 1:
            (x[len(names)],) = found
        else:
            odd[len(names)] = found
        names.append(str(source) if isinstance(source, Path) else number)
        if isinstance(source, Path) and len(previews) < PREVIEWS:
            scale = PREVIEW_SIDE / max(picture.size)
            size = max(1, round(picture.width * scale)), max(1, round(picture.height * scale))
            previews.append(opaque(picture.resize(size, reducing_gap=2)))
    ends = pairwise(accumulate(map(len, odd.values()), initial=len(names)))
    parts = {place: range(*rows) for place, rows in zip(odd, ends, strict=True)}
    x = np.concatenate([x[: len(names)], *filter(None, odd.values())])
    return Inputs(names, encoder.prepare(torch.from_numpy(x)), parts, unreadable, previews=previews)


def _array_pictures(array: np.ndarray, encoder: Pixels) -> list[Image.Image]:
    """One picture or several: flat in the model's size, or with channels first, last or absent."""
    channels, height, width = encoder.shape
    pixels = as_bytes(array)
    if pixels.ndim in (1, 2) and pixels.shape[-1] == encoder.width:
        pixels = pixels.reshape(-1, channels, height, width)
    elif pixels.ndim == 2 or (
        pixels.ndim == 3 and (pixels.shape[-1] in (1, 3, 4) or (channels == 3 == len(pixels)))
    ):
        pixels = pixels[None]
    if pixels.ndim == 4 and pixels.shape[-1] not in (1, 3, 4):
        pixels = pixels.transpose(0, 2, 3, 1)
    if (
        pixels.ndim not in (3, 4)
        or (pixels.ndim == 4 and pixels.shape[-1] not in (1, 3, 4))
        or min(pixels.shape[1:3]) < 2
    ):
        raise LosslabError(
            f"An array of shape {array.shape} is neither pictures nor rows of {encoder.width} pixels."
        )
    return [Image.fromarray(picture.squeeze()) for picture in pixels]
