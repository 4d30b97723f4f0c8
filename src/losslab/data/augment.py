"""Random warps, applied to a whole batch on its device."""

import math
from dataclasses import dataclass
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

SHARED = 8  # pictures that share one warp: sampling them as channels is several times faster


@dataclass(frozen=True)
class Augment:
    """Each value is the largest change in either direction: `shift` and `elastic` in pixels, `rotate` and
    `shear` in degrees, `scale` as a share. They shrink to nothing over the closing `fade` of training."""

    shift: float = 0.0
    rotate: float = 0.0
    scale: float = 0.0
    shear: float = 0.0
    elastic: float = 0.0
    smoothness: float = 4.0
    fade: float = 0.0

    def __bool__(self) -> bool:
        return any((self.shift, self.rotate, self.scale, self.shear, self.elastic))

    def __call__(self, pictures: Tensor, progress: float) -> Tensor:
        """Warp [batch, channels, side, side]. `progress` runs from 0 to 1 over training."""
        strength = min(1.0, (1 - progress) / self.fade) if self.fade else 1.0
        batch, channels, side, _ = pictures.shape
        warps = math.ceil(batch / SHARED)
        if batch % SHARED:
            pictures = F.pad(pictures, (0, 0, 0, 0, 0, 0, 0, -batch % SHARED))
        grouped = pictures.reshape(warps, SHARED * channels, side, side).float()
        grid = self._grid(warps, side, strength, pictures.device)
        return F.grid_sample(grouped, grid, align_corners=False).view(-1, channels, side, side)[:batch]

    def _grid(self, warps: int, side: int, strength: float, device: torch.device) -> Tensor:
        """Where each pixel is read from: [warps, side, side, 2], in [−1, 1]."""
        pixel = 2 / side
        limits = _limits(self, pixel, device)
        draws = torch.empty(warps, 6, device=device).uniform_(-strength, strength) * limits
        angle, shear, stretch_x, stretch_y, dx, dy = draws.unbind(1)
        top = [(1 + stretch_x) * angle.cos(), -(1 + stretch_x) * (angle + shear).sin(), dx]
        bottom = [(1 + stretch_y) * angle.sin(), (1 + stretch_y) * (angle + shear).cos(), dy]
        grid = torch.stack(top + bottom, 1).view(warps, 2, 3) @ _points(side, device)
        grid = grid.view(warps, 2, side, side)
        if self.elastic:
            smooth = _smoother(side, self.smoothness, device)
            noise = torch.randn(warps, 2, smooth.size(1), smooth.size(1), device=device)
            grid.add_(smooth @ (noise @ smooth.T), alpha=self.elastic * pixel * strength)
        return grid.permute(0, 2, 3, 1)


@cache
def _limits(warps: Augment, pixel: float, device: torch.device) -> Tensor:
    """Cached, as copying numbers to a GPU in every step would make the step wait for it."""
    turn, lean, shift = math.radians(warps.rotate), math.radians(warps.shear), warps.shift * pixel
    return torch.tensor([turn, lean, warps.scale, warps.scale, shift, shift], device=device)


@cache
def _points(side: int, device: torch.device) -> Tensor:
    """Each pixel's centre as (x, y, 1): [3, side²]."""
    centres = (2 * torch.arange(side, device=device) + 1) / side - 1
    y, x = torch.meshgrid(centres, centres, indexing="ij")
    return torch.stack([x, y, torch.ones_like(x)]).flatten(1)


@cache
def _smoother(side: int, sigma: float, device: torch.device) -> Tensor:
    """Gaussian weights [side, knots] that keep the variance of noise at knots σ apart."""
    knots = torch.linspace(0, side - 1, min(side, math.ceil(side / sigma) + 1), device=device)
    distance = torch.arange(side, device=device)[:, None] - knots
    return F.normalize(torch.exp(-0.5 * (distance / sigma) ** 2), dim=1)
