"""torch's private names that losslab uses. Each has a fallback, and a test that fails when it moves."""

from collections.abc import Callable

import torch
from torch import Tensor


def cpu_has_bfloat16() -> bool:
    return getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()


def onednn_linear() -> Callable[[Tensor, Tensor], Tensor] | None:
    """x @ w.T by oneDNN, for float32 on the CPU."""
    if not (torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_linear_pointwise")):
        return None
    linear = torch.ops.mkldnn._linear_pointwise.default
    return lambda x, w: linear(x, w, None, "none", [], "")
