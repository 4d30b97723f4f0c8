"""Where each picture set is published, and the MD5 sums of its files."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Archive:
    """One published file, and the files that it unpacks to."""

    name: str
    md5: str
    members: Sequence[str]


@dataclass(frozen=True)
class Publication:
    """Where a picture set is published."""

    name: str
    mirrors: Sequence[str]
    archives: Sequence[Archive]
    subfolder: str  # where torchvision keeps it below a root, so that `data.root` can be such a root
    classes: Sequence[str]


def _idx_archives(*md5s: str) -> list[Archive]:
    names = [
        f"{split}-{part}-ubyte" for split in ("train", "t10k") for part in ("images-idx3", "labels-idx1")
    ]
    return [Archive(f"{name}.gz", md5, [name]) for name, md5 in zip(names, md5s, strict=True)]


CIFAR_MEMBERS = {
    "data_batch_1": "c99cafc152244af753f735de768cd75f",
    "data_batch_2": "d4bba439e000b95fd0a9bffe97cbabec",
    "data_batch_3": "54ebc095f3ab1f0389bbae665268c751",
    "data_batch_4": "634d18415352ddfa80567beed471001a",
    "data_batch_5": "482c414d41f54cd18b22e5b47cb7c3cb",
    "test_batch": "40351d587109b95175f43aff81a1287e",
    "batches.meta": "5ff9c542aee3614f3951f8cda6e48888",
}
PUBLICATIONS = {
    "mnist": Publication(
        "mnist",
        ["https://ossci-datasets.s3.amazonaws.com/mnist/"],
        _idx_archives(
            "f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "d53e105ee54ea40749a09fcbcd1e9432",
            "9fb629c4189551a2d022fa330f9573f3",
            "ec29112dd5afa0611ce80d1b7f02629c",
        ),
        "MNIST/raw",
        "0123456789",
    ),
    "fashion_mnist": Publication(
        "fashion_mnist",
        ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"],
        _idx_archives(
            "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
            "25c81989df183df01b3e8a0aad5dffbe",
            "bef4ecab320f06d8554ea6380940ec79",
            "bb300cfdad3c16e7a12a480ee83cd310",
        ),
        "FashionMNIST/raw",
        [
            "T-shirt/top",
            "Trouser",
            "Pullover",
            "Dress",
            "Coat",
            "Sandal",
            "Shirt",
            "Sneaker",
            "Bag",
            "Ankle boot",
        ],
    ),
    "kmnist": Publication(
        "kmnist",
        ["http://codh.rois.ac.jp/kmnist/dataset/kmnist/"],
        _idx_archives(
            "bdb82020997e1d708af4cf47b453dcf7",
            "e144d726b3acfaa3e44228e80efcd344",
            "5c965bf0a639b31b8f53240b1b52f4d7",
            "7320c461ea6c1c855c0b718fb2a4b134",
        ),
        "KMNIST/raw",
        ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"],
    ),
    "cifar10": Publication(
        "cifar10",
        ["https://www.cs.toronto.edu/~kriz"],
        [Archive("cifar-10-python.tar.gz", "c58f30108f718f92721af3b95e74349a", list(CIFAR_MEMBERS))],
        "cifar-10-batches-py",
        ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"],
    ),
}
