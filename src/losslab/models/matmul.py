"""The affine map that nearly all of training's time goes into."""

from typing import Any

import torch
from torch import Tensor, nn

from losslab import torch_internals

# torch gives float32 products to MKL, which does not use AVX-512 on AMD's processors. There oneDNN, which
# torch also ships, is twice as fast. Without AVX-512, MKL is the faster.
_ONEDNN = torch_internals.onednn_linear() if torch.backends.cpu.get_cpu_capability() == "AVX512" else None
_ONEDNN_FROM = 4_000_000  # multiplications in one product


def affine(w: Tensor, x: Tensor, b: Tensor | None) -> Tensor:
    """w @ x + b, for w [out, in], x [in, batch] and b [out]; or with members along a first axis."""
    if w.ndim > x.ndim:  # while the members share their input, their weights are one tall matrix
        return affine(w.flatten(0, 1), x, b if b is None else b.flatten()).unflatten(0, w.shape[:2])
    if _suits_onednn(w, x):
        return _OneDnnAffine.apply(w, x, b)
    if b is None:
        return w @ x
    return (torch.addmm if w.ndim == 2 else torch.baddbmm)(b.unsqueeze(-1), w, x)


class Linear(nn.Linear):
    """`nn.Linear`, which trains by the faster product where there is one."""

    def forward(self, input: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102  (TorchScript skips only a branch of its own)
            if _ONEDNN and self.training and input.ndim == 2 and _suits_onednn(self.weight, input.T):
                return affine(self.weight, input.T, self.bias).T
        return nn.functional.linear(input, self.weight, self.bias)


def _suits_onednn(w: Tensor, x: Tensor) -> bool:
    large = _ONEDNN is not None and w.shape[-2] * w.shape[-1] * x.shape[-1] >= _ONEDNN_FROM
    return large and x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


class _OneDnnAffine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, w: Tensor, x: Tensor, b: Tensor | None) -> Tensor:
        ctx.save_for_backward(w, x)
        z = _product(w, x)
        return z if b is None else z.add_(b.unsqueeze(-1))

    @staticmethod
    def backward(ctx: Any, dz: Tensor) -> tuple[Tensor | None, ...]:
        w, x = ctx.saved_tensors
        _, needs_dx, needs_db = ctx.needs_input_grad
        dz = dz.contiguous()
        dx = _product(w.mT, dz) if needs_dx else None
        return _product(dz, x.mT), dx, dz.sum(-1) if needs_db else None


def _product(a: Tensor, b: Tensor) -> Tensor:
    if a.ndim == 3:
        return torch.stack([_product(left, right) for left, right in zip(a, b, strict=True)])
    if not a.is_contiguous() and a.numel() > 2 * b.numel():  # oneDNN would copy a, so let it copy b
        return _product(b.T, a.T).T.contiguous()
    return _ONEDNN(a, b.T)  # type: ignore[misc]
