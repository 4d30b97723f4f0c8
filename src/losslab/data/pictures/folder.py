"""`data=folder`: pictures in one subfolder a class."""

import re
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from losslab import interrupts
from losslab.data.dataset import Dataset, check_classes, check_size, checksum, natural_order, take
from losslab.data.pictures.files import find_pictures
from losslab.data.pictures.fitting import fitted, opened
from losslab.data.pixels import Pixels, channel_statistics
from losslab.data.splits import Splitter
from losslab.errors import LosslabError, listed


def load(split: Splitter, path: str, size: int, color: str, digits: bool) -> Dataset:
    paths, labels = labelled_pictures(Path(path))
    classes = natural_order(set(labels))
    check_classes(
        len(classes), len(paths), f"the subfolders of {path}", "Put each class's pictures in a subfolder."
    )
    if all(re.fullmatch(r"(?i).*(train|test|val(id(ation)?)?|dev)(ing)?(.?(set|data))?", c) for c in classes):
        raise LosslabError(
            f"The subfolders of {path} are splits and not classes. Give the train folder as data.path."
        )
    encoder = Pixels((1 if color == "gray" else 3, size, size), digits=digits)
    check_size(len(paths), encoder.width, "Lower data.size.")
    place = {name: index for index, name in enumerate(classes)}
    x, y = read_pictures(paths, encoder), torch.tensor([place[label] for label in labels])
    train, val, test = (take(x, y, rows) for rows in split(y))
    mean, std = channel_statistics(train.x)
    notes = [f"Classes: {listed(classes, 12)}"]
    return Dataset(train, val, test, classes, replace(encoder, mean=mean, std=std), checksum(x, y), notes)


def labelled_pictures(folder: Path) -> tuple[list[Path], list[str]]:
    if not folder.is_dir():
        raise LosslabError(f"{folder} is not a folder.")
    paths = find_pictures(folder)
    for path in paths:
        if path.parent == folder:
            raise LosslabError(f"{path} has no class: put it in a subfolder that is named for one.")
    if not paths:
        raise LosslabError(f"{folder} holds no pictures.")
    return paths, [unicodedata.normalize("NFC", path.relative_to(folder).parts[0]) for path in paths]


def read_pictures(paths: list[Path], encoder: Pixels) -> Tensor:
    """All of them, or an error that names those which cannot be used."""
    pictures, problems = np.empty((len(paths), *encoder.shape), np.uint8), []
    for i, path in enumerate(paths):
        interrupts.check()
        try:
            if (picture := fitted(opened(path, encoder), encoder)) is None:
                raise LosslabError(f"{path}: the picture is blank.")
            pictures[i] = picture
        except LosslabError as error:
            problems.append(str(error))
    if problems:
        raise LosslabError(
            "\n".join([f"{len(problems)} of {len(paths)} pictures cannot be used:", *problems[:10]])
        )
    return encoder.prepare(torch.from_numpy(pictures))
