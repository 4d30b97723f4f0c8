"""The stock optimisers."""

from collections.abc import Callable
from functools import partial

import torch
from torch.optim import Optimizer

MakeOptimizer = Callable[..., Optimizer]  # from parameters and `lr`

OPTIMIZERS: dict[str, MakeOptimizer] = {
    "adamw": torch.optim.AdamW,
    "adam": torch.optim.Adam,
    "sgd": torch.optim.SGD,
    "adagrad": torch.optim.Adagrad,
}


def fused(make: MakeOptimizer, precision: str, clipped: bool) -> MakeOptimizer:
    """One kernel for all parameters is several times faster, where it is safe. Under mixed precision,
    Lightning neither clips a fused optimiser's gradients nor takes float16's loss scale out of them."""
    unsafe = precision == "16-mixed" or (precision == "bf16-mixed" and clipped)
    fusable = getattr(make, "func", make) in (torch.optim.AdamW, torch.optim.Adam, torch.optim.SGD)
    return partial(make, fused=True) if fusable and not unsafe else make
