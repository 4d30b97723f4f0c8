"""From `trainer.accelerator`, `devices` and `precision` to devices that work."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from losslab import torch_internals
from losslab.data.batches import derived_seed
from losslab.errors import LosslabError

_KINDS = {"auto": ["cuda", "mps", "cpu"], "gpu": ["cuda", "mps"]}
_PRECISIONS = {"32": "32-true", "64": "64-true", "16": "16-mixed", "bf16": "bf16-mixed"}


@dataclass(frozen=True)
class Devices:
    """Where, and in what precision, a job trains."""

    kind: str
    chosen: Sequence[torch.device]
    precision: str
    obstacles: Sequence[str] = ()  # why a better kind, though present, is not used

    def __str__(self) -> str:
        return self.kind if len(self.chosen) == 1 else f"{len(self.chosen)} x {self.kind}"


def choose(accelerator: str, devices: int | str | list[int], precision: str, worker: int = 0) -> Devices:
    """A sweep's workers take turns at the devices of their kind, unless the job names its own."""
    kind, obstacles = _working_kind(accelerator, precision)
    if isinstance(devices, list):
        numbers = devices
    elif devices == 1:
        numbers = [worker % count(kind)]
    else:
        numbers = list(range(count(kind) if str(devices) in ("auto", "-1") else int(devices)))
    # Any number of processes can share the CPU, but it has no numbered devices.
    if isinstance(devices, list) if kind == "cpu" else max(numbers) >= count(kind):
        raise LosslabError(
            f"trainer.devices={devices} does not suit {kind}, of which there is {count(kind)}."
        )
    chosen = [torch.device(kind) if kind == "cpu" else torch.device(kind, number) for number in numbers]
    if precision == "auto":
        precision = "bf16-mixed" if _has_bfloat16(kind) else "32-true"
    return Devices(kind, chosen, _PRECISIONS.get(precision, precision), obstacles)


def count(kind: str) -> int:
    """CUDA cards count even if torch's build cannot use their driver."""
    if kind == "cuda":
        return torch.cuda.device_count()
    return int(kind == "cpu" or torch.backends.mps.is_available())


def _working_kind(accelerator: str, precision: str) -> tuple[str, list[str]]:
    obstacles: list[str] = []
    for kind in filter(count, _KINDS.get(accelerator, [accelerator])):
        obstacle = "it has no float64" if kind == "mps" and precision.startswith("64") else _failure(kind)
        if not obstacle:
            return kind, obstacles
        obstacles.append(f"The {kind} device cannot be used: {obstacle}.")
    if obstacles:
        raise LosslabError(
            f"trainer.accelerator={accelerator}: {' '.join(obstacles)} Use trainer.accelerator=cpu."
        )
    available = ", ".join(filter(count, _KINDS["auto"]))
    raise LosslabError(
        f"trainer.accelerator={accelerator}: there is no such device here. Available: {available}."
    )


def _failure(kind: str) -> str | None:
    """A driver or a card that is too old for this torch shows only when something is computed."""
    try:
        with warnings.catch_warnings(action="ignore"):
            (torch.ones(2, 2, device=kind) @ torch.ones(2, 2, device=kind)).sum().item()
    except (RuntimeError, AssertionError) as error:
        return re.split(r"\.\s|\n", f"{error}\n")[0].rstrip(".") or type(error).__name__
    return None


def _has_bfloat16(kind: str) -> bool:
    """Without instructions for it, bfloat16 is up to a hundred times slower than float32."""
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and torch_internals.cpu_has_bfloat16()


def seed_epoch(device: torch.device, seed: int, epoch: int, rank: int = 0) -> None:
    """Dropout and warps follow from the seed and the epoch, so a checkpoint needs no generator's state."""
    torch.default_generator.manual_seed(number := derived_seed(seed, epoch, rank))
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(number)
    elif device.type == "mps":
        torch.mps.manual_seed(number)


@contextmanager
def generators_kept(device: torch.device) -> Iterator[None]:
    """The random generators are put back as they were."""
    gpu = device.type in _KINDS["gpu"]
    with torch.random.fork_rng([device] if gpu else [], device_type=device.type if gpu else "cuda"):
        yield
