"""Learning-rate schedules: the share of the full rate at step 0, 1, ... of `steps`.

They keep no state, so a resumed run needs only its step number.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

Schedule = Callable[[int, float], float]


@dataclass
class Pace:
    """Where training stands in its schedule. Lightning does not count the steps of a whole epoch."""

    schedule: Schedule
    step: int = 0  # the next one
    steps: float = math.inf
    share: float = 1.0  # of the full rate, in the latest step

    def take(self, step: int) -> None:
        self.share, self.step = self.schedule(step, self.steps), step + 1

    def progress(self) -> float:
        return self.step / self.steps


class Constant:
    def __call__(self, step: int, steps: float) -> float:
        return 1.0


@dataclass(frozen=True)
class WarmupDecay:
    warmup: float

    def __call__(self, step: int, steps: float) -> float:
        rising = round(self.warmup * steps)
        return (step + 1) / rising if step < rising else self.decay((step - rising) / (steps - rising))

    def decay(self, progress: float) -> float:
        return 1 - progress


class Cosine(WarmupDecay):
    def decay(self, progress: float) -> float:
        return (1 + math.cos(math.pi * progress)) / 2
