"""MNIST and its relatives, and CIFAR-10."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from losslab.data.cache import unpacked
from losslab.data.dataset import Dataset, Split, take
from losslab.data.download import intact
from losslab.data.pixels import Pixels, channel_statistics
from losslab.data.publications import CIFAR_MEMBERS, PUBLICATIONS
from losslab.data.splits import Splitter
from losslab.errors import LosslabError, look_up

BUNDLED = Path(__file__).parent / "mnist"
# Three of the sets use the same file names, so only the content shows a mix-up.
CHECKSUMS = {
    "b2d8f5bf39174ee5ffeefa97e42d673c35432b411bb5d1f74fbbeddae7f1690a": "mnist",
    "14410854cf7a289477dcfc7df3f8ec24741e281cdcc425ede0d9a748ca630214": "fashion_mnist",
}
SIZES = ((60_000, 10_000), (50_000, 10_000))  # of the training and the test split


def load(
    split: Splitter,
    name: str,
    root: str | None = None,
    mirror: str | None = None,
    normalize: bool = True,
    deskew: bool = False,
) -> Dataset:
    source = Path(root) if root else BUNDLED if name == "mnist" and not mirror else None
    publication = look_up(PUBLICATIONS, name, "picture set")
    folder, checksum = unpacked(replace(publication, mirrors=[mirror]) if mirror else publication, source)
    if CHECKSUMS.get(checksum, name) != name:
        raise LosslabError(f"data.root: {root} holds {CHECKSUMS[checksum]}, not {name}.")
    try:
        read, classes = _read_cifar if name == "cifar10" else _read_idx, list(publication.classes)
        (x, y), (test_x, test_y) = parts = [
            read(folder / publication.subfolder, train) for train in (True, False)
        ]
        if any(len(pictures) != len(labels) or labels.max() >= len(classes) for pictures, labels in parts):
            raise ValueError(f"each picture needs a label from 0 to {len(classes) - 1}")
    except ValueError as error:
        raise LosslabError(
            f"data.root: the files in {root} are damaged, or are not {name}: {error}."
        ) from error

    # The unpacked files of the other sets are known only by their sizes.
    genuine = checksum in CHECKSUMS if name in CHECKSUMS.values() else (len(y), len(test_y)) in SIZES
    notes = [] if genuine else [f"The files in {root} are not {name}'s, so published results do not apply."]
    if not genuine and split.val_size >= len(y):  # the default count is meant for the published set
        split = replace(split, val_size=0.15)
        notes.append(f"With only {len(y):,} training pictures, 15% of them are for validation.")
    encoder = Pixels(tuple(x.shape[1:]), digits=name == "mnist" and x.shape[2:] == (28, 28), deskew=deskew)  # type: ignore[arg-type]
    x, test_x = encoder.prepare(x), encoder.prepare(test_x)
    train, val, _ = (take(x, y, rows) for rows in split(y))
    mean, std = (0.0,) * x.size(1), (1.0,) * x.size(1)
    if normalize:
        mean, std = ((0.1307,), (0.3081,)) if name == "mnist" else channel_statistics(train.x)
    encoder = replace(encoder, mean=mean, std=std)
    test = Split(test_x, test_y, torch.arange(len(test_y)))
    return Dataset(train, val, test, classes, encoder, checksum, notes, own_test=True)


def _read_idx(folder: Path, train: bool) -> tuple[Tensor, Tensor]:
    stem = "train" if train else "t10k"
    x, y = _idx(folder / f"{stem}-images-idx3-ubyte", 3), _idx(folder / f"{stem}-labels-idx1-ubyte", 1)
    return x[:, None], y.long()


def _idx(path: Path, axes: int) -> Tensor:
    """Two zeros, 8 for bytes, the number of axes, the length of each as four bytes, and then the values."""
    content = np.fromfile(path, np.uint8)
    if content[:4].tolist() != [0, 0, 8, axes] or len(content) <= (start := 4 + 4 * axes):
        raise ValueError("not an IDX file of bytes")
    return torch.from_numpy(content[start:].reshape(content[4:start].view(">u4")))


def _read_cifar(folder: Path, train: bool) -> tuple[Tensor, Tensor]:
    batches = []
    for name, md5 in CIFAR_MEMBERS.items():
        if name.startswith("data_batch" if train else "test_batch"):
            if not intact(content := (folder / name).read_bytes(), md5):  # a pickle can run code
                raise ValueError("not the published file")
            batches.append(pickle.loads(content, encoding="latin1"))
    x, y = (np.concatenate([batch[key] for batch in batches]) for key in ("data", "labels"))
    return torch.from_numpy(x).view(-1, 3, 32, 32), torch.from_numpy(y).long()
