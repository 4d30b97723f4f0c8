"""MNIST and its relatives, read through torchvision."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torchvision import datasets

from losslab.data.cache import Archive, Publication, unpacked
from losslab.data.dataset import Dataset, Split, take
from losslab.data.pixels import Pixels, channel_statistics
from losslab.data.splits import Splitter
from losslab.errors import LosslabError, look_up

READERS: dict[str, Any] = {
    "mnist": datasets.MNIST,
    "fashion_mnist": datasets.FashionMNIST,
    "kmnist": datasets.KMNIST,
    "cifar10": datasets.CIFAR10,
}
BUNDLED = Path(__file__).parent / "mnist"
# Three of the sets use the same file names, so only the content shows a mix-up.
CHECKSUMS = {
    "b2d8f5bf39174ee5ffeefa97e42d673c35432b411bb5d1f74fbbeddae7f1690a": "mnist",
    "14410854cf7a289477dcfc7df3f8ec24741e281cdcc425ede0d9a748ca630214": "fashion_mnist",
}


def load(
    split: Splitter,
    name: str,
    root: str | None = None,
    mirror: str | None = None,
    normalize: bool = True,
    deskew: bool = False,
) -> Dataset:
    source = Path(root) if root else BUNDLED if name == "mnist" and not mirror else None
    folder, checksum = unpacked(publication(name, mirror), source)
    if CHECKSUMS.get(checksum, name) != name:
        raise LosslabError(f"data.root: {root} holds {CHECKSUMS[checksum]}, not {name}.")
    try:
        (x, y, classes), (test_x, test_y, _) = (_read(name, folder, train) for train in (True, False))
    except (RuntimeError, AssertionError, ValueError, KeyError) as error:
        raise LosslabError(f"data.root: the files in {root} are damaged, or are not {name}.") from error

    encoder = Pixels(tuple(x.shape[1:]), digits=name == "mnist", deskew=deskew)  # type: ignore[arg-type]
    x, test_x = encoder.prepare(x), encoder.prepare(test_x)
    train, val, _ = (take(x, y, rows) for rows in split(y))
    mean, std = (0.0,) * x.size(1), (1.0,) * x.size(1)
    if normalize:
        mean, std = ((0.1307,), (0.3081,)) if name == "mnist" else channel_statistics(train.x)
    encoder = replace(encoder, mean=mean, std=std)
    return Dataset(train, val, Split(test_x, test_y, torch.arange(len(test_y))), classes, encoder, checksum)


def publication(name: str, mirror: str | None) -> Publication:
    reader = look_up(READERS, name, "picture set")
    if name == "cifar10":
        members = [file for file, _ in reader.train_list + reader.test_list] + [reader.meta["filename"]]
        archives = [Archive(reader.filename, reader.tgz_md5, members)]
        return Publication(name, [mirror or reader.url.rpartition("/")[0]], archives, reader.base_folder)
    archives = [Archive(file, md5, [file.removesuffix(".gz")]) for file, md5 in reader.resources]
    return Publication(name, [mirror] if mirror else reader.mirrors, archives, f"{reader.__name__}/raw")


def _read(name: str, folder: Path, train: bool) -> tuple[Tensor, Tensor, list[str]]:
    part = READERS[name](folder, train=train)
    x, y = torch.as_tensor(part.data), torch.as_tensor(part.targets)
    if len(x) != len(y) or y.max() >= len(part.classes):
        raise ValueError("the labels do not belong to the pictures")
    x = x.permute(0, 3, 1, 2).contiguous() if x.ndim == 4 else x[:, None]
    return x, y, [label.partition(" - ")[0] for label in part.classes]  # "0 - zero" is class 0
