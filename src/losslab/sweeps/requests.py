"""What `train` was asked for: one run, a sweep, the rest of either, or more of a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydra.types import RunMode
from omegaconf import OmegaConf

from losslab import interrupts, terminal
from losslab.config import resuming
from losslab.config.arguments import CommandLine
from losslab.config.compose import parse, to_path
from losslab.config.quoting import FOLDER_KEYS
from losslab.errors import LosslabError
from losslab.jobs.summaries import show_run
from losslab.runs.folders import claimed, is_run, is_sweep
from losslab.runs.job import Job, override_key
from losslab.runs.result import Result
from losslab.runs.status import record_failure, start
from losslab.sweeps import extending, grid, launching


def dispatch(line: CommandLine) -> Path:
    """Returns the run's or the sweep's folder."""
    if folder := resuming.requested_folder(line):
        with _resumable(folder, line):
            _resume(folder, line)
        return folder
    if folder := resuming.requested_folder(line, "extend"):
        with _resumable(folder, line), extending.extended(folder, line) as planned:
            launching.run_rest(planned)
        return folder

    master = grid.master_of(line)
    folds = isinstance(OmegaConf.select(master, "data.folds"), int) and master.data.get("fold") is None
    multirun = line.multirun or master.hydra.mode == RunMode.MULTIRUN or folds
    # An experiment can make a sweep of a command that looks like a run, so either key names the folder.
    named = [key.split(".")[1] for key in map(override_key, line.overrides) if key in FOLDER_KEYS]
    kind = "sweep" if multirun else "run"
    folder = to_path(master.hydra[kind if kind in named or not named else named[0]].dir)
    if multirun:
        planned = grid.list_jobs(line, master, folder)
        with _resumable(folder, line), claimed(folder):
            launching.begin(planned, line, master)
    else:
        # Several values without -m are an error, which composing them as one run reports.
        swept = any(parse(override).is_sweep_override() for override in line.overrides)
        job = line.composer.job(line.overrides, folder, None if swept else master)
        with _resumable(folder, line), claimed(folder):
            start(Result(job))
            _run(job)
    return folder


def _resume(folder: Path, line: CommandLine) -> None:
    if not is_run(folder):
        with resuming.sweep(folder, line) as planned:
            if planned:
                launching.run_rest(planned)
        return
    with resuming.run(folder, line) as job:
        if job:
            _run(job)


def _run(job: Job) -> None:
    try:
        from losslab.sweeps import engines  # which imports torch

        engines.run([job], single=True)
    except BaseException as error:
        if not isinstance(error, LosslabError) or Result.of(job).status == "running":
            record_failure(job, error)
        raise
    show_run(Result.read(job.folder))


@contextmanager
def _resumable(folder: Path, line: CommandLine) -> Iterator[None]:
    try:
        with interrupts.deferred():
            yield
    except interrupts.Interrupted:
        if is_run(folder) or is_sweep(folder):
            flags = ["--config-dir", line.config_dir] if line.config_dir else []
            flags += [argument for argument in line.arguments if "_target_" in argument]
            command = terminal.command("train", f"resume={terminal.short(folder)}", *flags)
            terminal.say(f"Interrupted. Continue with: {command}")
        raise
