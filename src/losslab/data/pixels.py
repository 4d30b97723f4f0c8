"""Pictures as features. Training and prediction both go through here."""

import math
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from losslab.errors import LosslabError


@dataclass(frozen=True)
class Pixels:
    """A picture set's fitted preprocessing."""

    shape: tuple[int, int, int]  # channels, height, width
    mean: tuple[float, ...] = (0.0,)  # for each channel, of pixels in [0, 1]
    std: tuple[float, ...] = (1.0,)
    digits: bool = False  # users' pictures are first made to look like MNIST's
    deskew: bool = False
    white: float | None = None  # the brightest value of pictures with more than 8 bits

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    def prepare(self, pictures: Tensor) -> Tensor:
        """The part that is done once and not in every step: bytes to bytes."""
        if not self.deskew or not len(pictures):
            return pictures
        return torch.cat([deskewed(chunk) for chunk in pictures.split(1000)])

    def features(self, pictures: Tensor) -> Tensor:
        """Prepared pictures with values 0 to 255, as [samples, features]."""
        x = pictures.to(torch.float32, copy=True)
        for channel, (mean, std) in enumerate(zip(self.mean, self.std, strict=True)):
            x[:, channel].sub_(255 * mean).mul_(1 / (255 * std))
        return x.flatten(1)


def are_pixels(values: np.ndarray) -> bool:
    return values.dtype.kind in "biuf" and bool(values.size and 0 <= values.min() <= values.max() <= 255)


def as_bytes(pixels: np.ndarray) -> np.ndarray:
    """Pixels from 0 to 255, or from 0 to 1 if none is larger."""
    if not are_pixels(pixels):
        raise LosslabError(
            "Pixels must be numbers from 0 to 255, or from 0 to 1, with no blanks. Do not normalise them."
        )
    scale = 255 if pixels.max() <= 1 else 1
    return (
        (pixels * (np.float32(scale) if pixels.dtype.kind == "f" else np.uint8(scale)))
        .round()
        .astype(np.uint8)
    )


def channel_statistics(pictures: Tensor) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Each channel's mean and standard deviation, from its histogram."""
    counts = sum(
        torch.stack([channel.flatten().bincount(minlength=256) for channel in chunk.unbind(1)])
        for chunk in pictures.split(1000)
    )
    levels = torch.linspace(0, 1, 256, dtype=torch.float64)
    share = torch.as_tensor(counts).double() / pictures[:, 0].numel()
    mean = share @ levels
    std = (share * (levels - mean[:, None]) ** 2).sum(1).sqrt()
    return tuple(mean.tolist()), tuple(torch.where(std > 0, std, 1.0).tolist())


def deskewed(pictures: Tensor) -> Tensor:
    """Shear each picture until x and y are uncorrelated over its ink, and centre it by mass."""
    image = pictures.double()  # in float32, two runtimes would round some pixels differently
    height, width = image.shape[-2:]
    y, x = torch.meshgrid(
        *((2 * torch.arange(n).double() + 1) / n - 1 for n in (height, width)), indexing="ij"
    )
    powers = torch.stack([torch.ones_like(x), x, y, x * y, y * y], -1).flatten(0, 1)  # [pixels, 5]
    moments = image.sum(1).flatten(1) @ powers
    mean_x, mean_y, mean_xy, mean_yy = (moments[:, 1:] / moments[:, :1].clamp(min=1)).T[..., None, None]
    slant = (mean_xy - mean_x * mean_y) / (mean_yy - mean_y**2).clamp(min=1e-3)
    grid = torch.stack([x + mean_x + slant * y, y + mean_y], -1)
    return F.grid_sample(image, grid, align_corners=False).round_().to(pictures.dtype)
