"""What jobs share if they see the same batches."""

from dataclasses import dataclass
from typing import Any

from losslab.data.augment import Augment
from losslab.data.batches import Batching
from losslab.data.dataset import Dataset
from losslab.data.source import Source
from losslab.jobs.devices import Devices
from losslab.models.optimizers import MakeOptimizer
from losslab.models.schedules import Schedule


@dataclass(frozen=True, eq=False)
class Setup:
    """The data, the batches, the optimiser and the device."""

    source: Source
    data: Dataset
    batching: Batching
    augment: Augment
    seed: int
    optimizer: MakeOptimizer  # each member brings its own rate and decay
    schedule: Schedule
    devices: Devices
    trainer: dict[str, Any]  # Lightning's arguments, other than those that chose the devices
    display: bool  # whether to show each epoch on the terminal
