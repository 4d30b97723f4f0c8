"""Finding picture files, and opening them the way that a viewer shows them."""

import os
import re
import warnings
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from losslab.errors import LosslabError

# HEIC and SVG are listed so that they are reported as unreadable, and not passed over.
SUFFIXES = re.compile(r"(?i)\.(a?png|jpe?g?|jfif|gif|bmp|tiff?|webp|avif|p[bgpn]m|ico|tga|jp2|hei[cf]|svg)$")
SHEET = ".contact-sheet.png"  # losslab's own output
PEAK = "losslab.peak"  # the key of a deep picture's bright end, in Pillow's `info`


def find_pictures(folder: Path) -> list[Path]:
    """All pictures below the folder, except hidden ones. Linked folders are followed, once each."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True, onerror=_raise):
        seen.add(os.path.realpath(parent))
        folders[:] = [
            name for name in folders if visible(name) and os.path.realpath(Path(parent, name)) not in seen
        ]
        found += [
            Path(parent, name)
            for name in names
            if SUFFIXES.search(name) and visible(name) and not name.endswith(SHEET)
        ]
    return sorted(found)


def visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _raise(error: OSError) -> None:
    raise error


def open_picture(source: Path | IO[bytes], longest: int, white: float | None = None) -> Image.Image:
    """Upright, in 8 bits, and shrunk to under twice `longest` pixels a side."""
    path = source if isinstance(source, Path) else "The file"
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(source) as file:
            if file.format == "EPS":  # Pillow would run Ghostscript on it
                raise UnidentifiedImageError
            width, height = (longest * side // max(file.size) or 1 for side in file.size)
            file.draft(None, (width, height))
            picture = plain(file, white)
    except UnidentifiedImageError as error:
        raise LosslabError(f"{path}: not a picture that Pillow can read. Save it as PNG or JPEG.") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, Image.DecompressionBombError) as error:
        raise LosslabError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    return picture.reduce(max(picture.size) // longest) if max(picture.size) >= 2 * longest else picture


def plain(picture: Image.Image, white: float | None = None) -> Image.Image:
    """Upright, and in mode L, RGB or RGBA. With more than 8 bits, the value for `white` is guessed if it is
    not given."""
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        values = np.nan_to_num(np.asarray(picture, np.float32))
        peak = float(values.max())
        white = white or next((top for top in (1, 255, 4095, 65535) if peak <= top), peak)
        picture = Image.fromarray((values.clip(0, white) * (255 / white)).round().astype(np.uint8))
        # The quantile keeps one hot pixel from setting the scale.
        picture.info[PEAK] = max(0.0, float(np.quantile(values, 0.999, method="lower")) or peak)
    if picture.has_transparency_data:
        return picture.convert("RGBA")
    return picture if picture.mode in ("L", "RGB") else picture.convert("RGB")


def opaque(picture: Image.Image) -> Image.Image:
    """On the backdrop that shows it best: transparent canvases often have white ink."""
    if picture.mode != "RGBA":
        return picture
    alpha = np.asarray(picture.getchannel("A"), np.float32) / 255
    colors = np.asarray(picture.convert("L"), np.float32)
    solid = colors[alpha > 0.9 * alpha.max()]
    if not solid.size:
        return Image.new("L", picture.size, 255)
    if alpha.mean() > 0.5 and np.ptp(solid) > 40:  # paper with clear margins, and not bare ink
        backdrop = int(np.median(solid))
    else:
        backdrop = 0 if solid.mean() > 127 else 255
    return Image.alpha_composite(Image.new("RGBA", picture.size, (backdrop,) * 3), picture).convert("RGB")
