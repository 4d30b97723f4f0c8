"""`data=arrays`: an .npz file, whose samples are read as pictures or as a table's rows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from losslab.data.dataset import Dataset, check_classes, file_checksum, natural_order
from losslab.data.npz import NpzFile
from losslab.data.pictures.folder import from_pictures
from losslab.data.pixels import Pixels, are_pixels, as_bytes
from losslab.data.splits import Splitter
from losslab.data.tables.source import ColumnRoles, Name, from_table
from losslab.data.tables.table import Table, check_width, from_frame
from losslab.errors import LosslabError, listed

_BLANKS = {"", "nan"}  # a row with such a label is left out


def load(
    split: Splitter,
    path: str,
    group: Name | None = None,
    drop: Sequence[Name] = (),
    keep: Sequence[Name] = (),
    categorical: Sequence[Name] = (),
) -> Dataset:
    archive = NpzFile.read(Path(path))
    splits = archive.splits
    if "train" not in splits or len({archive.x(name).shape[1:] for name in splits}) > 1:
        shapes = ", ".join(f"{name} {archive.x(name).shape}" for name in splits)
        raise LosslabError(f"{path} needs training samples, and one shape in all splits. It has {shapes}.")
    labels = np.concatenate([archive.labels(name) for name in splits])
    given = np.repeat(splits, [len(archive.x(name)) for name in splits])
    notes = [f"Splits: the file's own {' and '.join(splits)} samples."] if len(splits) > 1 else []
    classes = natural_order(np.unique(labels[given == "train"]).tolist())
    values, codes = np.unique(labels, return_inverse=True)
    found = set(values.tolist())
    if new := natural_order(found - {*classes, *_BLANKS}):
        raise LosslabError(f"{path} has classes that its training samples lack: {listed(new, 10)}.")

    # Each split by itself, since one may have been divided by 255 and another not.
    if len(parts := [p for name in splits if (p := as_pictures(archive.x(name))) is not None]) == len(splits):
        pictures = torch.cat(parts)
        if blanks := _BLANKS & found:
            raise LosslabError(f"{path}: some pictures have the label '{blanks.pop()}'. Leave those out.")
        check_classes(len(classes), len(archive.x("train")), f"the labels of {path}", "Save classes as y.")
        if group is not None or drop or keep or categorical:
            raise LosslabError(f"{path} holds pictures, which have no columns to name.")
        y = torch.from_numpy(np.argsort(classes)[codes])
        encoder = Pixels(tuple(pictures.shape[1:]))  # type: ignore[arg-type]
        return from_pictures(split, pictures, y, given, classes, encoder, notes)
    if (x := np.concatenate([archive.x(name) for name in splits])).ndim > 2:
        notes.append(f"Samples of shape {x.shape[1:]} are read as rows: they are no pictures of 0 to 255.")
    roles = ColumnRoles("label", group, drop, categorical, keep)
    data = from_table(split, as_table(path, x, labels), file_checksum(Path(path)), roles, given=given)
    notes += data.notes[1:]  # the first would announce a label column, which arrays do not have
    return replace(data, notes=notes, own_test="test" in splits)


def as_pictures(x: np.ndarray) -> Tensor | None:
    """Bytes [samples, channels, height, width], if the samples are shaped as pictures and fit in bytes."""
    if x.ndim == 3:
        x = x[:, None]
    elif x.ndim == 4 and x.shape[3] in (1, 3):
        x = x.transpose(0, 3, 1, 2)
    if x.ndim != 4 or x.shape[1] not in (1, 3) or min(x.shape[2:]) < 5 or not are_pixels(x):
        return None
    if x.dtype.kind == "f" and 1 < x.max() < 64 and (x % 1).any():  # rounding would lose too much
        return None
    return torch.from_numpy(np.ascontiguousarray(as_bytes(x)))


def as_table(source: str, x: np.ndarray, labels: np.ndarray) -> Table:
    """The columns go by their index."""
    rows = x.reshape(len(x), math.prod(x.shape[1:]))
    check_width(source, rows.shape[1])
    columns = {str(i): column for i, column in enumerate(np.ascontiguousarray(rows.T))}
    return from_frame(columns | {"label": labels}, source=source)
