"""The Python API. The commands call the same code."""

import os
from dataclasses import replace
from pathlib import Path

from losslab import interrupts
from losslab.errors import LosslabError
from losslab.evaluation.model import Model
from losslab.evaluation.run import Run
from losslab.models.heads import HEADS
from losslab.runs.checkpoints import Checkpoint
from losslab.runs.folders import BEST, SweepPlan, is_run
from losslab.runs.job import varying
from losslab.runs.result import Result

AnyPath = str | os.PathLike[str]


def train(*arguments: str, config_dir: AnyPath | None = None) -> Run:
    """Takes the arguments of `losslab train`. For a sweep, returns its best run by validation. If it has
    none, the run that comes back shows where the sweep is, and refuses to predict."""
    from losslab.config import build
    from losslab.config.arguments import CommandLine
    from losslab.config.hydra_internals import hydra_state_kept
    from losslab.sweeps.requests import dispatch

    if not all(isinstance(argument, str) for argument in arguments):
        raise LosslabError('Give each argument as its own string, as in train("model=mlp", "loss=ce").')
    flags = ["--config-dir", os.fspath(config_dir)] if config_dir else []
    try:
        with hydra_state_kept():
            line = CommandLine.read("train", [*arguments, *flags])
            folder = dispatch(line)
    except interrupts.Interrupted:
        raise KeyboardInterrupt from None
    finally:
        build.forget_data()
    if is_run(folder):
        return load(folder, line.config_dir)
    result, refusal = _best_run(folder)
    return replace(load(result.job.folder, line.config_dir), refusal=refusal)


def load(path: AnyPath, config_dir: AnyPath | None = None) -> Run:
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
    model = _model(Checkpoint.read(path), path, config_dir)
    diverged = result and result.status == "diverged"
    return Run(
        path, result, model, f"{path.parents[1]} diverged, so it has no model to use." if diverged else None
    )


def _best_run(sweep: Path) -> tuple[Result, str | None]:
    """The sweep's best run. If it has none, its first run and a message that says why."""
    from losslab.runs.damage import checked_result, intact
    from losslab.studies.trials import NoBestRun, best_runs, trials_of

    jobs = SweepPlan.read(sweep).jobs
    trials = trials_of(map(checked_result, jobs), varying(jobs))
    try:
        runs = best_runs(trials)
    except NoBestRun as reason:
        if not (runs := [run for trial in trials for run in trial.completed]):
            raise LosslabError(f"No run in {sweep} has completed.") from None
        advice = f"Name one job's folder, such as {runs[0].job.folder}."
        return runs[0], f"The sweep in {sweep} has no best run, as {reason}. {advice}"
    return next((run for run in runs if intact(run.job.folder / BEST)), runs[0]), None


def _model(checkpoint: Checkpoint, path: Path, config_dir: AnyPath | None) -> Model:
    spec = checkpoint.spec
    if spec.head.get("_target_") in HEADS:
        return Model.restore(checkpoint)
    from losslab.config import build
    from losslab.config.compose import Composer
    from losslab.config.hydra_internals import hydra_state_kept
    from losslab.config.targets import require_known_targets

    with hydra_state_kept():
        composer = Composer.create("train", os.fspath(config_dir) if config_dir else None)
        require_known_targets(composer, {"model": spec.head}, {"model": spec.choice}, path)
    return Model.restore(checkpoint, build.head_maker(spec.head))
