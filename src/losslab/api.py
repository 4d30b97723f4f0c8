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
    return load(folder, line.config_dir) if is_run(folder) else _of_sweep(folder, line.config_dir)


def load(path: AnyPath, config_dir: AnyPath | None = None) -> Run:
    """A run folder, a checkpoint, or a sweep folder: its best run by validation, which predicts together
    with those of its other folds."""
    path = Path(path).expanduser().resolve()
    if path.is_file():
        folder = path.parent.parent
        result = Result.read(folder) if path.parent.name == BEST.parent.name and is_run(folder) else None
    elif is_run(path):
        result, path = Result.read(path), path / BEST
        if not path.exists():
            raise LosslabError(f"{result.job.folder} has no checkpoint; its status is {result.status}.")
    else:
        run = _of_sweep(path, config_dir)
        run.require_usable()
        return run
    model = _model(Checkpoint.read(path), path, config_dir)
    diverged = result and result.status == "diverged"
    return Run(
        path, result, model, f"{path.parents[1]} diverged, so it has no model to use." if diverged else None
    )


def _of_sweep(sweep: Path, config_dir: AnyPath | None) -> Run:
    """If it has no best run, its first, with a refusal that says why."""
    from losslab.runs.damage import checked_result, intact
    from losslab.studies.settings import NoBestRun, Roles, best_runs, settings_of

    results = [checked_result(job) for job in SweepPlan.read(sweep).jobs]
    settings = settings_of(results, Roles.of(results, results[0].job.config["compare"]))
    try:
        splits = [[run.job.folder for run in runs] for runs in best_runs(settings)]
    except NoBestRun as reason:
        if not (done := [run.job.folder for s in settings for trial in s.trials for run in trial.completed]):
            raise LosslabError(f"No run in {sweep} has completed.") from None
        refusal = (
            f"The sweep in {sweep} has no best run, as {reason}. Name one job's folder, such as {done[0]}."
        )
        return replace(load(done[0], config_dir), refusal=refusal)
    folders = [next((folder for folder in split if intact(folder / BEST)), split[0]) for split in splits]
    first, *others = (load(folder, config_dir) for folder in folders)
    return replace(first, others=[run.model for run in others])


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
