"""Opening stored runs."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from losslab.api.run import Run
from losslab.errors import LosslabError
from losslab.evaluation.model import Model
from losslab.models.heads import HEADS
from losslab.runs.checkpoints import Checkpoint
from losslab.runs.folders import BEST, SweepPlan, is_run
from losslab.runs.result import Result

if TYPE_CHECKING:
    from losslab.studies.settings import Roles, Setting

AnyPath = str | os.PathLike[str]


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
        run = of_sweep(path, config_dir)
        run.require_usable()
        return run
    model = _model(Checkpoint.read(path), path, config_dir)
    diverged = result and result.status == "diverged"
    refusal = f"{path.parents[1]} diverged, so it has no model to use." if diverged else None
    return Run(path, result, model, refusal)


def of_sweep(sweep: Path, config_dir: AnyPath | None) -> Run:
    _, settings = settings_in(sweep)
    return replace(best_of(settings, sweep, config_dir), sweep=sweep)


def settings_in(sweep: Path) -> tuple["Roles", list["Setting"]]:
    """Without a `Study`'s statistics, which read every run's scores."""
    from losslab.runs.damage import checked_result
    from losslab.studies.settings import Roles, settings_of

    results = [checked_result(job) for job in SweepPlan.read(sweep).jobs]
    roles = Roles.of(results, results[0].job.config["compare"])
    return roles, settings_of(results, roles)


def best_of(settings: Sequence["Setting"], sweep: Path, config_dir: AnyPath | None) -> Run:
    """If they have no best run, their first, with a refusal that says why."""
    from losslab.runs.damage import intact
    from losslab.studies.settings import NoBestRun, best_runs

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
