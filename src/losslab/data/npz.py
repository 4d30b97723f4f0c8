"""Reading the samples and labels in a NumPy archive. Nothing is unpickled."""

import math
import re
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from losslab.data.dataset import check_size
from losslab.errors import LosslabError, Unlabelled, listed

_SPLIT = re.compile(r"_?(train|test|val|dev)(?:ing|id|idation)?_?")
_ROLES = dict.fromkeys(["x", "data", "images", "features", "arr_0"], "x")
_ROLES |= dict.fromkeys(["y", "label", "labels", "target", "targets", "arr_1"], "y")
_ROLES |= dict.fromkeys(["classes", "class_names", "target_names"], "names")


@dataclass(frozen=True)
class NpzFile:
    path: Path
    arrays: dict[tuple[str, str], np.ndarray]  # by split and role

    @classmethod
    def read(cls, path: Path) -> "NpzFile":
        if path.is_dir() or (path.exists() and not zipfile.is_zipfile(path)):
            raise LosslabError(
                f"{path} is no .npz file, as np.savez(FILE, X=X, y=y) writes. "
                "For a table use data=table, and for a folder of pictures data=folder."
            )
        try:
            with np.load(path, allow_pickle=False) as archive:
                names = {_key(name): name for name in archive.files if _key(name)[1]}
                twins = len(names) < sum(bool(_key(name)[1]) for name in archive.files)  # as X and x_train
                if twins or "arr_2" in archive.files or not any(role == "x" for _, role in names):
                    raise LosslabError(
                        f"{path} needs either the arrays X and y, or x_train, y_train, x_test and y_test. "
                        f"It has {listed(archive.files, 10) or 'none'}."
                    )
                _check_headers(path, archive.zip, names)
                return cls(path, {key: archive[name] for key, name in names.items()})
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise LosslabError(f"{path} is damaged: {error}") from error

    @property
    def splits(self) -> list[str]:
        return [split for split in ("train", "val", "test") if (split, "x") in self.arrays]

    def x(self, split: str) -> np.ndarray:
        x = self.arrays[split, "x"]
        return x.reshape(-1, 1) if x.ndim < 2 else x

    def labels(self, split: str) -> np.ndarray:
        """As text. They may be stored as a column, as one-hot rows, or as indices into an array of names."""
        if (split, "y") not in self.arrays:
            raise Unlabelled(f"{self.path} has no labels, such as y or y_{split}, for its {split} samples.")
        return self._labels[split]

    @cached_property
    def _labels(self) -> dict[str, np.ndarray]:
        """Whether they are indices is decided once, over all splits."""
        texts = {name: self._texts(name) for name in self.splits if (name, "y") in self.arrays}
        names = self.arrays.get(("train", "names"), np.empty(0)).astype(str).ravel()
        used = set(np.unique(np.concatenate(list(texts.values()))).tolist())
        if used <= set(map(str, range(len(names)))) and not used <= set(names.tolist()):
            return {split: names[indices.astype(int)] for split, indices in texts.items()}
        return texts

    def _texts(self, split: str) -> np.ndarray:
        y, samples = self.arrays[split, "y"], len(self.x(split))
        if y.ndim == 2 and y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
            y = y.argmax(1)
        if y.shape not in ((samples,), (samples, 1)):
            raise LosslabError(
                f"{self.path}: {samples:,} samples need one label each, not an array of {y.shape}."
            )
        values, codes = np.unique(y, return_inverse=True)
        texts = [value.decode() if isinstance(value, bytes) else str(value) for value in values.tolist()]
        return np.array([re.sub(r"^(-?\d+)\.0$", r"\1", text) for text in texts], str)[codes.ravel()]


def _key(name: str) -> tuple[str, str]:
    """x_test, X_test and test_images are all ("test", "x")."""
    split = _SPLIT.search(name.lower())
    return split[1].replace("dev", "val") if split else "train", _ROLES.get(_SPLIT.sub("", name.lower()), "")


def _check_headers(path: Path, archive: zipfile.ZipFile, names: dict[tuple[str, str], str]) -> None:
    """Before anything large is unpacked."""
    samples = 0
    for (_, role), name in names.items():
        with archive.open(f"{name}.npy") as file:
            major, _ = np.lib.format.read_magic(file)
            read = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
            shape, _, dtype = read(file)
        length, *sample = shape or (1,)
        if dtype.hasobject:
            raise LosslabError(
                f"{path}: {name} holds Python objects, and reading those could run code. "
                f"Save it as {name}.astype(float), or if it is text as {name}.astype(str)."
            )
        samples += length * (role == "x")
        width = math.prod(sample) * math.ceil(dtype.itemsize / 8)
        check_size(samples if role == "x" else length, width, f"Save fewer samples in {path}.")
