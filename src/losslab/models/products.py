"""The batched affine map that nearly all of training's time goes into."""

from typing import Any

import torch
from torch import Tensor

# torch gives float32 products to MKL, which leaves half of an AMD processor's speed unused. oneDNN,
# which torch also ships, is at full speed on any x86 processor, but costs more to call.
_HAS_ONEDNN = torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability()
_ONEDNN_FROM = 1_500_000  # multiplications in one product


def _product(a: Tensor, b: Tensor) -> Tensor:
    """[members, i, k] @ [members, k, j]"""
    large = a.size(1) * a.size(2) * b.size(2) >= _ONEDNN_FROM
    if not (_HAS_ONEDNN and large and a.is_cpu and a.dtype == torch.float32):
        return torch.bmm(a, b)
    onednn = torch.ops.mkldnn._linear_pointwise.default
    if len(a) == 1:
        return onednn(a, b[0].T, None, "none", [], "")
    return torch.stack(
        [onednn(left, right, None, "none", [], "") for left, right in zip(a, b.mT, strict=True)]
    )


class _Affine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, w: Tensor, x: Tensor, b: Tensor | None) -> Tensor:
        ctx.save_for_backward(w, x)
        z = _product(w, x)
        return z if b is None else z.add_(b)

    @staticmethod
    def backward(ctx: Any, dz: Tensor) -> tuple[Tensor | None, ...]:
        w, x = ctx.saved_tensors
        _, needs_dx, needs_db = ctx.needs_input_grad
        dz = dz.contiguous()
        dx = _product(w.mT, dz) if needs_dx else None
        return _product(dz, x.mT), dx, dz.sum(-1, keepdim=True) if needs_db else None


def affine(w: Tensor, x: Tensor, b: Tensor | None) -> Tensor:
    """w @ x + b, for w [members, out, in], x [members, in, batch] and b [members, out, 1]."""
    if torch.is_autocast_enabled(x.device.type) or not x.is_cpu:
        return torch.bmm(w, x) if b is None else torch.baddbmm(b, w, x)
    return _Affine.apply(w, x, b)
