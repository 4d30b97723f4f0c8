"""torch's private names that losslab uses. Each has a test that fails when it moves."""

from collections.abc import Callable

import torch
from torch import Tensor

# The kernels of the stock optimisers under `fused=True`. Making one of those imports torch's compiler, which
# takes a second, and its `step` costs more than all else in a small model's step.
FUSED_KERNELS = {"AdamW": "_fused_adamw_", "Adam": "_fused_adam_", "SGD": "_fused_sgd_"}


def fused_kernel(optimizer: str) -> Callable[..., None]:
    return getattr(torch, FUSED_KERNELS[optimizer])


def cpu_has_bfloat16() -> bool:
    return getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()


def onednn_linear() -> Callable[[Tensor, Tensor], Tensor] | None:
    """x @ w.T by oneDNN, for float32 on the CPU."""
    if not (torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")):
        return None
    linear = torch.ops.mkldnn._linear_pointwise.default
    return lambda x, w: linear(x, w, None, "none", [], "")
