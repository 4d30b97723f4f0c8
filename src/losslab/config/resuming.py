"""`resume=DIR`: the stored jobs, checked as any other input is, with the few changes that are allowed."""

import copy
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from omegaconf import OmegaConf

from losslab import terminal
from losslab.config.arguments import CommandLine
from losslab.config.builtin import default_launcher
from losslab.config.checks import check_launcher, check_stored
from losslab.config.compose import Composer, parse, to_path
from losslab.config.quoting import quote_override
from losslab.config.targets import require_known_targets
from losslab.errors import LosslabError
from losslab.runs.damage import is_complete, repair
from losslab.runs.folders import REPORT, SweepPlan, is_sweep, locked
from losslab.runs.job import CHANGEABLE, PLACES, Config, Job, override_key, varying
from losslab.runs.result import RESULT, Result

_WORKERS = "hydra.launcher.workers"


def requested_folder(line: CommandLine, key: str = "resume") -> Path | None:
    values = [value_of(override) for override in line.overrides if override_key(override) == key]
    return to_path(str(values[-1])) if values and values[-1] is not None else None


@contextmanager
def run(folder: Path, line: CommandLine) -> Iterator[Job | None]:
    """Hold the folder, and give its job unless that is finished."""
    result = Result.read(folder)
    job = _with_overrides(result.job, line, result.job.overrides)
    if result.finished:
        terminal.say(f"{terminal.short(folder)} is finished already ({result.status}), and is left as it is.")
        yield None
        return
    with ExitStack() as locks:
        for held in [folder.parent, folder] if is_sweep(folder.parent) else [folder]:
            locks.enter_context(locked(held))
        yield job


@contextmanager
def sweep(folder: Path, line: CommandLine) -> Iterator[SweepPlan | None]:
    """Hold the folder, and give its plan unless nothing is left to do."""
    planned = checked_plan(SweepPlan.read(folder), line)
    if all(map(is_complete, planned.jobs)) and _reported(planned):
        terminal.say(f"{terminal.short(folder)} is finished already, and is left as it is.")
        yield None
        return
    if not planned.listed:
        terminal.say("The jobs that the sweeper plugin started will be finished; its search does not go on.")
    with locked(folder):
        for message in repair(planned.jobs):
            terminal.say(message, "yellow")
        yield planned


def checked_plan(planned: SweepPlan, line: CommandLine) -> SweepPlan:
    original = [quote_override(argument, multirun=True) for argument in planned.arguments]
    if keys := set(varying(planned.jobs)) & {override_key(o) for o in line.overrides if o not in original}:
        raise LosslabError(f"{min(keys)} cannot change on resuming, since the sweep varies it.")
    jobs = [_with_overrides(job, line, original) for job in planned.jobs]
    launcher = default_launcher() | planned.launcher  # another launcher may have started it
    for override in line.overrides:
        if override_key(override) == _WORKERS:
            launcher["workers"] = value_of(override)
    check_launcher(launcher)
    return replace(planned, jobs=jobs, launcher=launcher)


def _reported(planned: SweepPlan) -> bool:
    report = planned.folder / REPORT
    latest = max((job.folder / RESULT).stat().st_mtime for job in planned.jobs)
    return report.exists() and report.stat().st_mtime >= latest


def _with_overrides(job: Job, line: CommandLine, original: list[str]) -> Job:
    config = copy.deepcopy(job.with_own_data().config)
    for override in line.overrides:
        key = override_key(override)
        if key in ("resume", _WORKERS) or override in original:
            continue
        value = value_of(override)
        group, _, name = key.partition(".")
        if key == "engine":
            config[key] = value
        elif key in CHANGEABLE and name in config[group]:
            config[group][name] = str(to_path(str(value))) if group == "data" else value
        elif key.endswith(".dir") and to_path(str(value)) in (job.folder, job.folder.parent):
            continue
        elif value != job.value(key):
            raise LosslabError(
                f"{key} cannot change on resuming, since that would be another experiment. "
                f"These can: {', '.join(CHANGEABLE)}."
            )
    resumed = replace(job, config=config)
    require_known_targets(line.composer, config, job.choices, job.folder, line.overrides)
    check_stored(resumed)
    return resumed


def with_moved_data(job: Job, places: Config, config_dir: str | None) -> Job:
    """The stored job, checked so far that its data may be read, from wherever that is now."""
    data = job.with_own_data().config["data"]
    require_known_targets(Composer.create("train", config_dir), {"data": data}, job.choices, job.folder)
    moved = {key: str(to_path(places[key])) for key in PLACES if places[key]}
    job = replace(job, config=job.config | {"data": data | moved})
    check_stored(job)
    return job


def value_of(override: str) -> object:
    parsed = parse(override)
    if parsed.is_sweep_override():
        return override
    return OmegaConf.to_container(OmegaConf.create([parsed.value()]), resolve=True)[0]  # type: ignore[index]
