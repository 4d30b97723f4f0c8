"""Learning-rate schedules: the share of the full rate at step 0, 1, ... of `steps`.

They keep no state, so a resumed run needs only its step number.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

Schedule = Callable[[int, float], float]


@dataclass(frozen=True)
class Constant:
    def __call__(self, step: int, steps: float) -> float:
        return 1.0


@dataclass(frozen=True)
class WarmupDecay:
    """Up in a straight line over the first `warmup` share of the steps, then down to zero."""

    warmup: float = 0.1

    def __call__(self, step: int, steps: float) -> float:
        if not step < steps < math.inf:  # after the end, or without one
            return float(steps == math.inf)
        rising = round(self.warmup * steps)
        return (step + 1) / rising if step < rising else self.decay((step - rising) / (steps - rising))

    def decay(self, progress: float) -> float:
        return 1 - progress


@dataclass(frozen=True)
class Cosine(WarmupDecay):
    """Down along half a cosine."""

    warmup: float = 0.0

    def decay(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2


SCHEDULES: dict[str, Schedule] = {"warmup_decay": WarmupDecay(), "cosine": Cosine(), "constant": Constant()}
