"""From `trainer.accelerator` and `trainer.devices` to devices that exist."""

import atexit
import re
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import torch
from lightning.pytorch import Trainer
from lightning.pytorch.accelerators import Accelerator, CPUAccelerator, CUDAAccelerator, MPSAccelerator
from lightning.pytorch.strategies import DDPStrategy, SingleDeviceStrategy, Strategy
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from losslab import interrupts
from losslab.errors import LosslabError
from losslab.training.quiet import quiet

_KINDS: dict[str, type[Accelerator]] = {"cuda": CUDAAccelerator, "mps": MPSAccelerator, "cpu": CPUAccelerator}
_MEANING = {"auto": list(_KINDS), "gpu": ["cuda", "mps"]}


class _Spawned(DDPStrategy):
    """Lightning's other way of starting DDP runs the whole command again in each process."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Unpickling is the first thing that a spawned process does with it."""
        vars(self).update(state)
        interrupts.listen()
        self.silence = ExitStack()
        self.silence.enter_context(quiet())  # for the rest of the process's life

    def setup(self, trainer: Trainer) -> None:
        super().setup(trainer)
        # Lightning reports an exception to the parent's callbacks only, and the state to save is here.
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            atexit.register(callback.on_exception, trainer, trainer.lightning_module, SystemExit())


@dataclass(frozen=True)
class Devices:
    kind: str
    chosen: Sequence[torch.device]
    precision: str

    def __str__(self) -> str:
        return self.kind if len(self.chosen) == 1 else f"{len(self.chosen)} x {self.kind}"

    def strategy(self) -> Strategy:
        if len(self.chosen) == 1:
            return SingleDeviceStrategy(self.chosen[0])
        return _Spawned(parallel_devices=list(self.chosen), start_method="spawn")


def kind_of(accelerator: str, precision: str = "32-true") -> tuple[str, list[str]]:
    """The first kind of device that works, and why any before it that are present do not."""
    obstacles: list[str] = []
    for kind in _MEANING.get(accelerator, [accelerator]):
        if not _KINDS[kind].is_available():
            continue
        obstacle = "it has no float64" if kind == "mps" and precision.startswith("64") else _failure(kind)
        if not obstacle:
            return kind, obstacles
        obstacles.append(f"The {kind} device cannot be used: {obstacle}.")
    if obstacles:
        raise LosslabError(
            f"trainer.accelerator={accelerator}: {' '.join(obstacles)} Use trainer.accelerator=cpu."
        )
    available = ", ".join(kind for kind in _KINDS if _KINDS[kind].is_available())
    raise LosslabError(
        f"trainer.accelerator={accelerator}: there is no such device here. Available: {available}."
    )


def _failure(kind: str) -> str | None:
    """Lightning counts the cards that the driver lists, and torch's build may be too new for either."""
    try:
        with warnings.catch_warnings(action="ignore"):
            (torch.ones(2, 2, device=kind) @ torch.ones(2, 2, device=kind)).sum().item()
    except (RuntimeError, AssertionError) as error:
        return re.split(r"\.\s|\n", f"{error}\n")[0].rstrip(".") or type(error).__name__
    return None


def precision_on(kind: str, precision: str) -> str:
    """Without instructions for it, bfloat16 is up to a hundred times slower than float32."""
    if precision != "auto":
        return precision
    if kind == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = kind == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return "bf16-mixed" if native else "32-true"


def count(kind: str) -> int:
    return _KINDS[kind].auto_device_count()


def choose(accelerator: str, devices: int | str | list[int], precision: str, worker: int = 0) -> Devices:
    """A sweep's workers take turns at the devices of their kind, unless the job names its own."""
    kind, _ = kind_of(accelerator, precision)
    family = _KINDS[kind]
    try:
        present = family.get_parallel_devices(
            family.parse_devices(count(kind) if devices in (1, "auto") else devices)
        )
    except (MisconfigurationException, TypeError) as error:
        raise LosslabError(
            f"trainer.devices={devices} does not suit {kind}, of which there is {count(kind)}."
        ) from error
    return Devices(
        kind, [present[worker % len(present)]] if devices == 1 else present, precision_on(kind, precision)
    )
