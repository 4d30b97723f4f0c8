"""A user's picture in the shape that a model takes. Training and prediction both go through here."""

from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from losslab.data.pictures.digits import WORKING_SIZE, as_digits
from losslab.data.pictures.files import opaque, open_picture, plain
from losslab.data.pixels import Pixels


def opened(source: Path | IO[bytes] | Image.Image, encoder: Pixels) -> Image.Image:
    if isinstance(source, Image.Image):
        return plain(source, encoder.white)
    return open_picture(source, WORKING_SIZE if encoder.digits else 4 * max(encoder.shape[1:]), encoder.white)


def model_input(picture: Image.Image, encoder: Pixels, several: bool = False) -> list[np.ndarray]:
    """Bytes [channels, height, width]. A digit model may find none, or if allowed `several`."""
    channels, height, width = encoder.shape
    picture = opaque(picture)
    if encoder.digits:
        return [digit[None] for digit in as_digits(picture, several)]
    pixels = np.asarray(
        picture.convert("L" if channels == 1 else "RGB").resize((width, height), Image.Resampling.BICUBIC)
    )
    return [pixels[None] if channels == 1 else pixels.transpose(2, 0, 1)]
