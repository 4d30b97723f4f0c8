"""Making a drawn or photographed digit look like MNIST's.

MNIST's digits are white on black, fitted into 20x20 pixels, and centred by mass in 28x28.
"""

import numpy as np
from PIL import Image
from scipy import ndimage

from losslab.data.pictures.strokes import one_digit, side_by_side

SIDE, BOX = 28, 20
WORKING_SIZE = 640  # a photo's ink is found at no less than this many pixels a side
STROKE = 0.125  # MNIST's usual stroke width, as a share of a digit's size
FAINTEST = 0.08  # contrast below this is no ink


def as_digits(picture: Image.Image, several: bool) -> list[np.ndarray]:
    """28x28 bytes for each digit from left to right, and none for a blank picture."""
    pixels = np.asarray(picture, np.float32) / 255
    ink = _ink(pixels[None] if pixels.ndim == 2 else np.ascontiguousarray(pixels.transpose(2, 0, 1)))
    if ink is None:
        return []
    digits = [ink] if _is_mnist(ink) else [_centred(_thickened(digit)) for digit in _cut_out(ink, several)]
    return [(255 * digit).round().astype(np.uint8) for digit in digits]


def _ink(pixels: np.ndarray) -> np.ndarray | None:
    """From colours [channels, height, width] to how much ink each pixel has, from 0 to 1."""
    border = np.concatenate([pixels[:, 0], pixels[:, -1], pixels[:, :, 0], pixels[:, :, -1]], 1)
    paper = np.sort(border)[:, border.shape[1] // 2, None]
    if (np.abs(border - paper).max(0) < 0.01).mean() > 0.6:  # drawn on a computer
        ink, usual, grain = np.abs(pixels - paper[..., None]).max(0), 0.0, 0.0
        card = _card(ink > 0.5 * ink.max())
        if card:
            inside = _ink(pixels[:, card[0], card[1]])
            if inside is not None or not 0.02 < (ink[card] > 0.5).mean() < 0.8:  # or it is a square 0
                return inside
    else:
        ink = _ink_on_paper(pixels)
        usual = float(np.median(ink[::2, ::2]))
        grain = float(np.median(np.abs(ink[::2, ::2] - usual)))
    peak, noise = ink.max(), usual + 3 * grain
    if peak - usual < max(FAINTEST, 8 * grain):  # noise alone peaks at about 7 median deviations
        return None
    return ((ink - noise) / (peak - noise)).clip(0)


def _card(marked: np.ndarray) -> tuple[slice, slice] | None:
    """If what stands out from the border is a large rectangle, it is the paper or a frame: its inside."""
    rows, columns = _bounds(marked)
    shape = marked[rows, columns]
    height, width = shape.shape
    if min(height, width) < 13 or shape.size < 0.15 * marked.size or not 0.65 < height / width < 1.6:
        return None
    edge = max(2, min(height, width) // 25)
    sides = shape[:edge], shape[-edge:], shape.T[:edge], shape.T[-edge:]
    if all(side.any(0).mean() > 0.9 for side in sides):
        return slice(rows.start + edge, rows.stop - edge), slice(columns.start + edge, columns.stop - edge)
    return None


def _ink_on_paper(pixels: np.ndarray) -> np.ndarray:
    """Ink is what is narrow. Light, shadows and the desk change over wider stretches."""
    gray = pixels.mean(0)
    level = (gray + pixels.min(0)) / 2 if _ink_is_dark(gray) else 1 - (gray + pixels.max(0)) / 2
    level = ndimage.gaussian_filter(level, max(gray.shape) / 800)
    paper = _without_dark_strokes(level)
    return (paper - level) / np.maximum(paper, 0.4)  # a shadow dims the ink's contrast too


def _without_dark_strokes(level: np.ndarray) -> np.ndarray:
    window = max(3, round(0.22 * min(level.shape)) | 1)
    return ndimage.grey_closing(np.pad(level, window, "edge"), window)[window:-window, window:-window]


def _ink_is_dark(gray: np.ndarray) -> bool:
    """Ink is both narrow and unlike its surroundings. A gap between strokes is only the first, and a
    corner of the paper only the second."""
    picture = Image.fromarray(gray).reduce(max(1, max(gray.shape) // 200))
    around = ndimage.median_filter(
        np.asarray(picture.resize((32, 32), Image.Resampling.BOX)), 11, mode="nearest"
    )
    gray = np.asarray(picture)
    residue = gray - np.asarray(Image.fromarray(around).resize(picture.size, Image.Resampling.BILINEAR))
    dark = np.minimum(_without_dark_strokes(gray) - gray, -residue).clip(0)
    light = np.minimum(_without_dark_strokes(-gray) + gray, residue).clip(0)
    central = np.outer(*(np.hanning(side + 2)[1:-1] for side in gray.shape))
    return bool((central * (dark**3 - light**3)).sum() >= 0)


def _is_mnist(ink: np.ndarray) -> bool:
    if ink.shape != (SIDE, SIDE):
        return False
    size = max(ink[_bounds(ink > 0)].shape)
    return BOX - 2 <= size <= BOX and all(abs(mean - SIDE / 2) < 0.75 for mean in _centre(ink))


def _marked(ink: np.ndarray) -> np.ndarray:
    """Where there is ink. Ruled lines are fainter than the pen, and run off both sides of the picture."""
    for threshold in (0.22, 0.45, 0.6):
        marked = ink > threshold
        if not ((marked[:, 0].any() and marked[:, -1].any()) or (marked[0].any() and marked[-1].any())):
            return marked
    return ink > 0.22  # a tight crop, or lines as strong as the pen


def _cut_out(ink: np.ndarray, several: bool) -> list[np.ndarray]:
    """Each digit, cropped to its strokes, without specks and page edges."""
    labels, count = ndimage.label(_marked(ink), np.ones((3, 3)))
    marked = labels > 0
    boxes = np.array([(r.start, c.start, r.stop, c.stop) for r, c in ndimage.find_objects(labels)])
    mass = np.bincount(labels[marked], ink[marked] ** 2, count + 1)[1:]
    at_edge = ((boxes[:, :2] == 0) | (boxes[:, 2:] == ink.shape)).any(1)
    offset = np.abs((boxes[:, :2] + boxes[:, 2:]) / ink.shape - 1).max(1)  # 0 in the middle, 1 at the edge
    weight = mass * np.where(at_edge, (1 - offset) ** 3, 1)
    height, width = ((boxes[:, 2:] - boxes[:, :2]) / ink.shape).T
    weight[(width > 0.9) & (height < 0.1)] = 0  # a ruled line
    weight[(height > 0.9) & (width < 0.1) & (offset > 0.6)] = 0  # a margin or the page's edge
    if not weight.any():
        return []
    digits = []
    for chosen in (several and side_by_side(boxes, weight, at_edge)) or [one_digit(boxes, weight)]:
        low, high = boxes[chosen, :2].min(0), boxes[chosen, 2:].max(0)
        if (high - low).max() < max(4, 0.012 * max(ink.shape)):
            continue  # a speck
        crop = tuple(slice(max(0, a - 1), b + 1) for a, b in zip(low, high, strict=True))
        kept = np.append(False, chosen)[labels[crop]]
        digit = ink[crop] * ndimage.maximum_filter(kept, 3)
        strong = np.sort(digit[kept])[int(0.6 * kept.sum())]
        digits.append((digit / strong).clip(0, 1))
    return digits


def _thickened(ink: np.ndarray) -> np.ndarray:
    """At four times the final size or more, with strokes at least as wide as MNIST's."""
    if max(ink.shape) < 4 * BOX:
        ink = _resized(ink, 4 * BOX)
    size = max(ink[_bounds(ink > 0.4)].shape)
    down, across = np.gradient(np.pad(ink, 1))
    width = 2 * ink.sum() / np.sqrt(down * down + across * across).sum()  # twice the area over the outline
    growth = round((STROKE * size - width) / (1 - STROKE) / 1.15)  # a square brush paints wider on diagonals
    return ndimage.maximum_filter(np.pad(ink, growth), growth + 1) if growth > 0 else ink


def _centred(ink: np.ndarray) -> np.ndarray:
    digit = _resized(ink[_bounds(ink > 0.3)], BOX)
    digit /= digit.max()
    top, left = (
        min(max(round(SIDE / 2 - mean), 0), SIDE - size)
        for mean, size in zip(_centre(digit), digit.shape, strict=True)
    )
    frame = np.zeros((SIDE, SIDE), np.float32)
    frame[top : top + digit.shape[0], left : left + digit.shape[1]] = digit
    return frame


def _resized(ink: np.ndarray, longest: int) -> np.ndarray:
    height, width = (max(1, round(side * longest / max(ink.shape))) for side in ink.shape)
    return np.asarray(
        Image.fromarray(ink.astype(np.float32)).resize((width, height), Image.Resampling.BICUBIC)
    ).clip(0, 1)


def _bounds(marked: np.ndarray) -> tuple[slice, slice]:
    rows, columns = (np.flatnonzero(marked.any(axis)) for axis in (1, 0))
    return (slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)) if len(rows) else np.s_[:0, :0]


def _centre(ink: np.ndarray) -> list[float]:
    return [float(ink.sum(1 - axis) @ np.arange(ink.shape[axis]) / ink.sum()) for axis in (0, 1)]
