"""`data=folder`: pictures in one subfolder a class."""

import hashlib
import math
import os
import re
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from losslab import interrupts
from losslab.data import EDITION, repeats
from losslab.data.dataset import Dataset, check_classes, check_size, checksum, natural_order, take
from losslab.data.pictures.files import PEAK, find_pictures, visible
from losslab.data.pictures.preprocessing import model_input, opened
from losslab.data.pixels import Pixels, channel_statistics
from losslab.data.splits import Splitter
from losslab.errors import LosslabError, Unlabelled, listed

_SPLIT = re.compile(
    r"(?i)(?:.*[\W_])?(train|test|val|dev)(?:ing|id|idation|val)?(?:[\W_].*|set|data|images|\d+)?"
)


def load(
    split: Splitter,
    path: str,
    size: int = 28,
    color: str = "rgb",
    digits: bool = False,
    edition: int = EDITION,
) -> Dataset:
    """Edition 1 takes every subfolder for a class, does not look for copies, and scales each 16-bit picture
    by itself."""
    notes: list[str] = []
    folders = (edition > 1 and split_folders(Path(path), notes)) or {"train": Path(path)}
    found = [
        (*pair, part) for part in folders for pair in zip(*labelled_pictures(folders[part]), strict=True)
    ]
    paths, labels, parts = map(list, zip(*found, strict=True))
    classes = natural_order({label for _, label, part in found if part == "train"})
    remedy = "Put each class's pictures in a subfolder."
    check_classes(len(classes), parts.count("train"), f"the subfolders of {folders['train']}", remedy)
    # Splits are named alike but for that word, as seg_train and seg_test are, and "bullet train" is not.
    frames = [
        re.sub(r"(?i)(train|test|val|dev)(ing|idation|id|val)?", "", n)
        for n in classes
        if _SPLIT.fullmatch(n)
    ]
    if edition > 1 and len(set(frames)) < len(frames):
        raise LosslabError(f"The subfolders of {path} are splits and not classes. {remedy}")
    place = {name: index for index, name in enumerate(classes)}
    for _, label, part in found:
        if label not in place:
            raise LosslabError(f"{folders[part] / label} is a class that {folders['train']} lacks.")

    encoder = Pixels((1 if color == "gray" else 3, size, size), digits=digits)
    check_size(len(paths), encoder.width, "Lower data.size.")
    x, peaks = read_pictures(paths, encoder)
    if edition > 1 and (peak := max(peaks[: parts.count("train")])):
        # Scaled each by itself, a dim picture would look as bright as any other.
        white = 2 ** math.ceil(peak).bit_length() - 1 if peak > 1 else 2 ** math.ceil(math.log2(peak))
        encoder = replace(encoder, white=float(white))
        x, _ = read_pictures(paths, encoder)
    y = torch.tensor([place[label] for label in labels])
    return from_pictures(split, x, y, np.array(parts), classes, encoder, notes, edition)


def from_pictures(
    split: Splitter,
    x: Tensor,
    y: Tensor,
    given: np.ndarray,
    classes: list[str],
    encoder: Pixels,
    notes: list[str],
    edition: int = EDITION,
) -> Dataset:
    """`given` names each picture's split, and those for training come first."""
    own = x.numpy()[: np.count_nonzero(given == "train")]
    keys = np.array([hashlib.sha256(picture).digest() for picture in own])
    groups = repeats.as_groups(repeats.originals(keys), "pictures", notes) if edition > 1 else None
    train, val, test = (take(x, y, rows) for rows in split.with_given(given, y, groups))
    mean, std = channel_statistics(train.x)
    notes.append(f"Classes: {listed(classes, 12)}")
    encoder = replace(encoder, mean=mean, std=std)
    return Dataset(train, val, test, classes, encoder, checksum(x, y), notes, own_test="test" in given)


def split_folders(folder: Path, notes: list[str]) -> dict[str, Path]:
    """The owner's own splits, training first; or nothing. A folder of trains is a class, so a split must
    hold classes."""
    subfolders = [path for path in sorted(folder.glob("*/")) if path.is_dir() and visible(path.name)]
    found: dict[str, Path] = {}
    for path in subfolders:
        if not (match := _SPLIT.fullmatch(path.name)):
            continue
        pictures = find_pictures(path)
        # Unpacking often leaves one folder within another, as seg_train/seg_train.
        path = Path(os.path.commonpath([picture.parent for picture in pictures] or [path]))
        if len({picture.relative_to(path).parts[:-1][:1] for picture in pictures} - {()}) > 1:
            part = match[1].lower().replace("dev", "val")
            if found.setdefault(part, path) != path:
                raise LosslabError(f"{found[part]} and {path} are both {part} splits. Keep one of them.")
    if "train" not in found:
        return {}
    notes.append(f"Splits: {', '.join(f'{path.name}/ is the {part} split' for part, path in found.items())}.")
    if others := [
        f"{path.name}/" for path in subfolders if not any(p.is_relative_to(path) for p in found.values())
    ]:
        notes.append(f"Left out, as no split with a subfolder for each class: {listed(others, 5)}")
    return {"train": found["train"]} | found


def labelled_pictures(folder: Path) -> tuple[list[Path], list[str]]:
    if not folder.is_dir():
        raise LosslabError(f"{folder} is not a folder.")
    paths = find_pictures(folder)
    for path in paths:
        if path.parent == folder:
            raise Unlabelled(f"{path} has no class: put it in a subfolder that is named for one.")
    if not paths:
        raise LosslabError(f"{folder} holds no pictures.")
    return paths, [unicodedata.normalize("NFC", path.relative_to(folder).parts[0]) for path in paths]


def read_pictures(paths: list[Path], encoder: Pixels) -> tuple[Tensor, list[float]]:
    """All of them, or an error that names those which cannot be used. Also each one's bright end if it
    has more than 8 bits, and else 0."""
    pictures, peaks, problems = np.empty((len(paths), *encoder.shape), np.uint8), [], []
    for i, path in enumerate(paths):
        interrupts.check()
        try:
            picture = opened(path, encoder)
            peaks.append(picture.info.get(PEAK, 0))
            if not (found := model_input(picture, encoder)):
                raise LosslabError(f"{path}: the picture is blank.")
            (pictures[i],) = found
        except LosslabError as error:
            problems.append(str(error))
    if problems:
        raise LosslabError(
            "\n".join([f"{len(problems)} of {len(paths)} pictures cannot be used:", *problems[:10]])
        )
    return encoder.prepare(torch.from_numpy(pictures)), peaks
