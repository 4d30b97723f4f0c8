"""The matrix products that nearly all of training's time goes into."""

from typing import Any

import torch
from torch import Tensor, nn

from losslab import torch_internals

# torch gives float32 products to MKL, which does not use AVX-512 on AMD's processors. There oneDNN, which
# torch also ships, is twice as fast. Without AVX-512, MKL is the faster.
_ONEDNN = torch_internals.onednn_linear() if torch.backends.cpu.get_cpu_capability() == "AVX512" else None
_ONEDNN_FROM = 4_000_000  # multiplications in one product


def product(a: Tensor, b: Tensor, bias: Tensor | None = None, out: Tensor | None = None) -> Tensor:
    """a @ b + bias, without autograd. Both are matrices, or both are stacks of them."""
    if _suits_onednn(a, b):
        result = _by_onednn(a, b) if a.ndim == 2 else torch.stack(list(map(_by_onednn, a, b)))
        result = result if bias is None else result.add_(bias)
    elif bias is not None:
        result = (torch.addmm if a.ndim == 2 else torch.baddbmm)(bias, a, b)
    elif out is not None and a.dtype == b.dtype == out.dtype:
        return (torch.mm if a.ndim == 2 else torch.bmm)(a, b, out=out)
    else:
        result = a.mm(b) if a.ndim == 2 else a.bmm(b)
    return result if out is None else out.copy_(result)


class Linear(nn.Linear):
    """`nn.Linear`, which trains by the faster product where there is one."""

    def forward(self, input: Tensor) -> Tensor:
        if not torch.jit.is_scripting():  # noqa: SIM102  (TorchScript skips only a branch of its own)
            if _ONEDNN and self.training and input.ndim == 2 and _suits_onednn(input, self.weight.T):
                return _OneDnnLinear.apply(input, self.weight, self.bias)
        return nn.functional.linear(input, self.weight, self.bias)


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, w: Tensor, b: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, w)
        return product(x, w.T, b)

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        (x, w), (needs_dx, _, needs_db) = ctx.saved_tensors, ctx.needs_input_grad
        return product(dy, w) if needs_dx else None, product(dy.T, x), dy.sum(0) if needs_db else None


def _suits_onednn(a: Tensor, b: Tensor) -> bool:
    large = _ONEDNN is not None and a.shape[-2] * a.shape[-1] * b.shape[-1] >= _ONEDNN_FROM
    return large and a.is_cpu and a.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def _by_onednn(a: Tensor, b: Tensor) -> Tensor:
    if not a.is_contiguous() and a.numel() > 2 * b.numel():  # oneDNN would copy a, so let it copy b
        return _by_onednn(b.T, a.T).T.contiguous()
    dense = b.is_contiguous() or b.T.is_contiguous()
    return _ONEDNN(a, (b if dense else b.contiguous()).T)  # type: ignore[misc]
