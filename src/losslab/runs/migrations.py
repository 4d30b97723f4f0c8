"""Bringing stored results, sweeps and checkpoints up to date. They are migrated as they are read.

A new key gets the value under which the old run means what it meant. Where a default rule has
changed and no key could say so, such as how a table is split, the run keeps its `edition`: the
format that it was planned in, whose rules then apply.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from losslab.data import EDITION
from losslab.errors import LosslabError

FORMAT = EDITION  # of result.json, sweep.json and checkpoints

Stored = dict[str, Any]
Kind = Literal["result", "sweep", "checkpoint"]


def migrated(stored: Any, kind: Kind, path: Path) -> Stored:
    """The content in today's format, without its format number."""
    number = stored.pop("format", None) if isinstance(stored, dict) else None
    if not isinstance(number, int) or number < 1:
        raise LosslabError(f"{path} was not written by losslab.")
    if number > FORMAT:
        raise LosslabError(
            f"{path} has format {number}, newer than this losslab's {FORMAT}. Upgrade losslab."
        )
    try:
        for step in range(number, FORMAT):
            _STEPS[step][kind](stored)
    except (KeyError, TypeError) as error:
        raise LosslabError(f"{path} was not written by losslab.") from error
    return stored


def _job_1(job: Stored) -> None:
    job["edition"], config = 1, job["config"]
    config |= {"metric": "acc", "engine": "auto", "callbacks": {}, "logger": {}}
    config["compare"] |= {"search": "grid", "margin": 0.01}
    config["data"] |= dict.fromkeys(["folds", "fold", "test_path", "label_flips"])
    if config["data"]["_target_"] == "losslab.data.toys.generated":
        config["data"]["positives"] = 0.5
    config["trainer"] |= {"profiler": None, "enable_model_summary": False}
    config["scheduler"]["_target_"] = config["scheduler"]["_target_"].replace(
        "losslab.training.", "losslab.models."
    )
    config["loss"].setdefault("class_weight", None)
    if config["data"]["_target_"] == "losslab.data.tables.source.load":
        config["data"] |= {"group": None, "keep": [], "sheet": None}


def _result_1(result: Stored) -> None:
    _job_1(result)
    result |= {"metric": "acc", "monitor": "val/acc"}


def _sweep_1(sweep: Stored) -> None:
    sweep["added"] = []
    for job in sweep["jobs"]:
        _job_1(job)


def _checkpoint_1(checkpoint: Stored) -> None:
    if checkpoint["input"] == "columns":
        checkpoint["model"]["encoder"]["edition"] = 1
    best = checkpoint["progress"]["best"] if "progress" in checkpoint else None
    for snapshot in filter(None, [checkpoint, best]):
        accuracy = snapshot.pop("accuracy")
        snapshot["merit"] = () if accuracy is None else (round(accuracy, 6),)


# For each format, what takes its files to the next.
_STEPS: dict[int, dict[Kind, Callable[[Stored], None]]] = {
    1: {"result": _result_1, "sweep": _sweep_1, "checkpoint": _checkpoint_1},
}
