"""scores.npz: the best checkpoint's scores, from which metrics, figures and reports follow."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from losslab import files
from losslab.errors import LosslabError

SCORES = "scores.npz"


@dataclass(frozen=True)
class Scored:
    """A model's scores on one split."""

    scores: np.ndarray  # [samples, outputs]
    predictions: np.ndarray
    labels: np.ndarray
    rows: np.ndarray  # each sample's place in its source


def write_scores(folder: Path, splits: dict[str, Scored]) -> None:
    buffer = io.BytesIO()
    np.savez(
        buffer, **{f"{s}_{key}": array for s, scored in splits.items() for key, array in vars(scored).items()}
    )
    files.write(folder / SCORES, buffer.getvalue())


def read_scores(folder: Path, split: str) -> Scored | None:
    try:
        with np.load(folder / SCORES) as stored:
            arrays = {key.partition("_")[2]: stored[key] for key in stored if key.startswith(split)}
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise LosslabError(f"{folder / SCORES} is truncated or damaged.") from error
    return Scored(**arrays) if arrays else None
