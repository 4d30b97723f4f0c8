"""Training's arguments as plain values. Checkpoints hold these, and so load with `weights_only=True`."""

from collections.abc import Iterable, Mapping
from typing import Any

from losslab.models.losses import LOSSES, Loss
from losslab.models.optimizers import OPTIMIZERS
from losslab.models.schedules import SCHEDULES

OWN = "own "  # opens the description of an object that has no name


def plain(arguments: Mapping[str, Any]) -> dict[str, Any]:
    values = {key: _plain(value) for key, value in arguments.items()}
    if isinstance(loss := arguments.get("loss"), Loss):
        values["label_smoothing"] = loss.label_smoothing
        if type(loss) in LOSSES.values():
            values["loss_options"] = {k: _plain(v) for k, v in vars(loss).items() if k != "label_smoothing"}
    return values


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # a tensor, or one of NumPy's arrays or numbers
        return value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if not callable(value):
        return [_plain(item) for item in value] if isinstance(value, Iterable) else str(value)
    kind = getattr(value, "func", value)
    for name, known in [*LOSSES.items(), *OPTIMIZERS.items(), *SCHEDULES.items()]:
        if known == value or known is type(value):
            return name
    return OWN + getattr(kind, "__name__", type(kind).__name__)
