"""The Python API. The commands call the same code."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import nn

from losslab import interrupts
from losslab.cli.checks import check_value
from losslab.errors import LosslabError
from losslab.evaluation.inputs import read_inputs
from losslab.evaluation.model import Model
from losslab.evaluation.predictions import Predictions
from losslab.models.heads import HEADS
from losslab.runs.checkpoints import BEST, Blueprint, Checkpoint
from losslab.runs.folders import SweepPlan, is_run
from losslab.runs.job import Config
from losslab.runs.result import Record, Result


@dataclass(frozen=True)
class Run:
    checkpoint: Path
    result: Result | None = field(repr=False)  # None for a checkpoint away from its run folder
    model: Model = field(repr=False)

    @property
    def folder(self) -> Path | None:
        return self.result.job.folder if self.result else None

    @property
    def status(self) -> str | None:
        return self.result.status if self.result else None

    @property
    def metrics(self) -> dict[str, float]:
        return self.result.metrics if self.result else {}

    @property
    def history(self) -> list[Record]:
        return self.result.history if self.result else []

    @property
    def config(self) -> Config:
        return self.result.job.config if self.result else {}

    @property
    def classes(self) -> list[str]:
        return self.model.blueprint.classes

    @property
    def module(self) -> nn.Module:
        """The plain head, in eval mode: preprocessed features [batch, features] to scores."""
        return self.model.head

    def require_usable(self) -> None:
        if self.status == "diverged":
            raise LosslabError(f"{self.folder} diverged, so it has no model to use.")

    def predict(self, source: Any, encoding: str | None = None, decimal: str = "auto") -> Predictions:
        """For a path (picture, folder or table), Pillow pictures, an array or a data frame."""
        self.require_usable()
        check_value("data.encoding", encoding or "utf-8")
        check_value("data.decimal", decimal)
        return Predictions.make(
            self.model, read_inputs(source, self.model.blueprint.encoder, encoding, decimal)
        )


def train(*arguments: str, config_dir: str | os.PathLike[str] | None = None) -> Run:
    """Takes the arguments of `losslab train`. For a sweep, returns its best run by validation."""
    from losslab import build
    from losslab.cli import train as command
    from losslab.cli.command_line import CommandLine

    if not all(isinstance(argument, str) for argument in arguments):
        raise LosslabError('Give each argument as its own string, as in train("model=mlp", "loss=ce").')
    flags = ["--config-dir", os.fspath(config_dir)] if config_dir else []
    line = CommandLine.read("train", [*arguments, *flags])
    try:
        folder = command.train(line)
    except interrupts.Interrupted:
        raise KeyboardInterrupt from None
    finally:
        build.forget_data()
    return load(folder, line.config_dir)


def load(path: str | os.PathLike[str], config_dir: str | os.PathLike[str] | None = None) -> Run:
    """A run folder, a checkpoint, or a sweep folder (its best run by validation)."""
    path = Path(path).expanduser().resolve()
    if path.is_file():
        folder = path.parent.parent
        result = Result.read(folder) if path.parent.name == BEST.parent.name and is_run(folder) else None
    else:
        result = Result.read(path) if is_run(path) else _best_run(path)
        path = result.job.folder / BEST
        if not path.exists():
            raise LosslabError(f"{result.job.folder} has no checkpoint; its status is {result.status}.")
    checkpoint = Checkpoint.read(path)
    return Run(path, result, Model.restore(checkpoint, _head_class(checkpoint.blueprint, path, config_dir)))


def _best_run(sweep: Path) -> Result:
    completed = [run for run in map(Result.of, SweepPlan.read(sweep).jobs) if run.status == "completed"]
    if not completed:
        raise LosslabError(f"No run in {sweep} has completed.")
    return max(completed, key=lambda run: run.metrics.get("val/acc", 0))


def _head_class(blueprint: Blueprint, path: Path, config_dir: Any) -> Callable[..., nn.Module]:
    if (target := blueprint.head.get("_target_")) in HEADS:
        return HEADS[target]
    from losslab.build import factory
    from losslab.cli.compose import Composer
    from losslab.cli.trust import require_trusted

    require_trusted(
        Composer.create("train", config_dir), {"model": blueprint.head}, {"model": blueprint.choice}, path
    )
    return factory("model", blueprint.head).func
