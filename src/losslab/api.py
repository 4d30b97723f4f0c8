"""The Python API. The commands call the same code."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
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
from losslab.runs.checkpoints import Blueprint, Checkpoint
from losslab.runs.folders import BEST, SweepPlan, is_run
from losslab.runs.job import Config, varying
from losslab.runs.result import Record, Result


@dataclass(frozen=True)
class Run:
    checkpoint: Path
    result: Result | None = field(repr=False)  # None for a checkpoint away from its run folder
    model: Model = field(repr=False)
    refusal: str | None = field(default=None, repr=False)  # why it must not be used to predict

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
        if self.refusal:
            raise LosslabError(self.refusal)

    def predict(self, source: Any, encoding: str | None = None, decimal: str = "auto") -> Predictions:
        """For a path (picture, folder or table), Pillow pictures, an array or a data frame."""
        self.require_usable()
        check_value("data.encoding", encoding or "utf-8")
        check_value("data.decimal", decimal)
        return Predictions.make(self.model, read_inputs(source, self.model.blueprint, encoding, decimal))


def train(*arguments: str, config_dir: str | os.PathLike[str] | None = None) -> Run:
    """Takes the arguments of `losslab train`. For a sweep, returns its best run by validation. If it has
    none, the run that comes back shows where the sweep is, and refuses to predict."""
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
    if is_run(folder):
        return load(folder, line.config_dir)
    result, refusal = _best_run(folder)
    return replace(load(result.job.folder, line.config_dir), refusal=refusal)


def load(path: str | os.PathLike[str], config_dir: str | os.PathLike[str] | None = None) -> Run:
    """A run folder, a checkpoint, or a sweep folder (its best run by validation)."""
    path = Path(path).expanduser().resolve()
    if path.is_file():
        folder = path.parent.parent
        result = Result.read(folder) if path.parent.name == BEST.parent.name and is_run(folder) else None
    else:
        result, refusal = (Result.read(path), None) if is_run(path) else _best_run(path)
        if refusal:
            raise LosslabError(refusal)
        path = result.job.folder / BEST
        if not path.exists():
            raise LosslabError(f"{result.job.folder} has no checkpoint; its status is {result.status}.")
    checkpoint = Checkpoint.read(path)
    model = Model.restore(checkpoint, _head_class(checkpoint.blueprint, path, config_dir))
    diverged = result and result.status == "diverged"
    return Run(
        path, result, model, f"{path.parents[1]} diverged, so it has no model to use." if diverged else None
    )


def _best_run(sweep: Path) -> tuple[Result, str | None]:
    """Or the first run, and why there is no best."""
    from losslab.runs.damage import examined, intact
    from losslab.studies.trials import NoBestRun, best_runs, trials_of

    jobs = SweepPlan.read(sweep).jobs
    trials = trials_of(map(examined, jobs), varying(jobs))
    try:
        runs = best_runs(trials)
    except NoBestRun as reason:
        if not (runs := [run for trial in trials for run in trial.completed]):
            raise LosslabError(f"No run in {sweep} has completed.") from None
        advice = f"Name one job's folder, such as {runs[0].job.folder}."
        return runs[0], f"The sweep in {sweep} has no best run, as {reason}. {advice}"
    return next((run for run in runs if intact(run.job.folder / BEST)), runs[0]), None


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
