"""`extend=DIR`: a sweep's grid with more values, of which only the missing jobs are run."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from losslab.config import resuming
from losslab.config.arguments import CommandLine
from losslab.config.compose import for_the_task, parse
from losslab.config.quoting import quote, quote_override
from losslab.errors import LosslabError
from losslab.runs.folders import SweepPlan, is_run, locked
from losslab.runs.job import PLACES, Config, Job, grouped, override_key
from losslab.runs.migrations import FORMAT
from losslab.runs.result import Result
from losslab.sweeps import grid

_PLACES = [f"data.{key}" for key in PLACES]


@contextmanager
def extended(folder: Path, line: CommandLine) -> Iterator[SweepPlan]:
    """Hold the folder, and give its plan once the new jobs are listed in it."""
    if is_run(folder):
        raise LosslabError(f"{folder} is a single run, and only a sweep can be extended.")
    stored = SweepPlan.read(folder)
    if not stored.listed or stored.listed[0].edition < FORMAT:
        why = "under an earlier version's rules" if stored.listed else "by a sweeper plugin"
        raise LosslabError(
            f"The jobs in {folder} were chosen {why}, so none can be added. Start a new sweep."
        )
    with locked(folder):
        stored = SweepPlan.read(folder)
        before = _as_it_was(stored, line)
        _require_same_jobs(stored, _jobs(before, folder))
        after = _with_more(before, for_the_task(line.overrides), stored.listed)
        known = {_identity(job) for job in stored.listed}
        searched = {_identity(job): job for job in stored.jobs[len(stored.listed) :]}
        missing = [job for job in _jobs(after, folder) if _identity(job) not in known]
        new = [searched.pop(_identity(job), job) for job in stored.placed(missing)]
        jobs = [*stored.listed, *new, *searched.values()]
        listed = replace(stored, arguments=after.arguments, jobs=jobs, added=len(searched))
        _require_same_data(listed.jobs, new)
        listed.write()
        own = [o for o in line.overrides if override_key(o).startswith("hydra.launcher.") or "_target_" in o]
        yield resuming.checked_plan(SweepPlan.read(folder), replace(line, overrides=own))


def _as_it_was(stored: SweepPlan, line: CommandLine) -> CommandLine:
    """The sweep's own command line, run from anywhere, and by the default launcher."""
    typed = [
        a
        for a in stored.arguments
        if "=" in a and not a.startswith(("-", "hydra/launcher", "hydra.launcher"))
    ]
    overrides = [quote_override(argument, multirun=True) for argument in typed]
    for override in overrides:
        if "_target_" in override and override not in line.overrides:  # a stored name is never imported
            raise LosslabError(f"The sweep was started with {override}. Type that again.")
    for key in set(_PLACES) & set(map(override_key, overrides)):
        places = dict.fromkeys(quote(job.value(key)) for job in stored.listed if job.value(key))
        overrides = [
            f"{key}={','.join(places)}" if override_key(o) == key and places else o for o in overrides
        ]
    overrides.append(f"compare.search={stored.listed[0].value('compare.search')}")
    return _line(line, overrides)


def _with_more(before: CommandLine, typed: Sequence[str], jobs: Sequence[Job]) -> CommandLine:
    """Each typed key gets the values that the jobs have, and then the new ones."""
    master, overrides = grid.master_of(before), list(before.overrides)
    old = grid.axes(before, master)
    for override in typed:
        key, values = override_key(override), grid.is_values(override)
        if key == "extend" or override in overrides:
            continue
        if key in ("experiment", "figures", "resume") or key.startswith("compare."):
            raise LosslabError(
                f"{key} cannot change on extending a sweep; only seeds and values can be added."
            )
        left, (group, _, name) = override.partition("=")[0], key.partition(".")
        if any(name in parse(braces).value() for braces in old.get((group, True), [])):  # type: ignore[operator]
            raise LosslabError(
                f"This sweep sets {key} in braces. Add values that way: '{group}={{{name}:...}}'"
            )
        if key == "seed" or (left, values) not in old:  # folds may have taken the place of some seeds
            had = [] if values else [_spelled(job, key) for job in jobs if key in job.settings]
        else:
            had = [value.partition("=")[2] for value in old[left, values]]
        asked = grid.axes(replace(before, overrides=[override]), master)[left, values]
        both = dict.fromkeys([*had, *(value.partition("=")[2] for value in asked)])
        overrides = [o for o in overrides if (override_key(o), grid.is_values(o)) != (key, values)]
        overrides.append(f"{left}={','.join(both)}")
    return _line(before, overrides)


def _spelled(job: Job, key: str) -> str:
    is_text = isinstance(job.value(key), str) and key not in job.choices
    return quote(job.value(key)) if is_text else job.text(key)


def _line(line: CommandLine, overrides: list[str]) -> CommandLine:
    overrides = list(dict.fromkeys(overrides))
    flags = ["--config-dir", line.config_dir] if line.config_dir else []
    return replace(line, arguments=["-m", *flags, *overrides], overrides=overrides)


def _jobs(line: CommandLine, folder: Path) -> Sequence[Job]:
    return grid.list_jobs(line, grid.master_of(line), folder).jobs


def _settings(job: Job) -> Config:
    return {key: value for key, value in job.settings.items() if not key.startswith("compare.")}


def _identity(job: Job) -> str:
    return json.dumps(_settings(job), sort_keys=True)


def _require_same_jobs(stored: SweepPlan, today: Sequence[Job]) -> None:
    """If an option's file has been edited, new jobs would differ from the old in more than was asked for."""
    known = set(map(_identity, today))
    for job in stored.listed:
        if _identity(job) not in known:
            old = _settings(job)
            changes = ([k for k in old | new if old.get(k) != new.get(k)] for new in map(_settings, today))
            key, *_ = min(changes, key=len) or ["a value's type"]
            raise LosslabError(
                f"The sweep's command no longer gives {job.folder.name}: {key} was {job.text(key)}. "
                "Run it from the same folder, with any --config-dir and its options as they were."
            )


def _require_same_data(jobs: Sequence[Job], new: Sequence[Job]) -> None:
    """A new job's data must load too, or a slip of the pen would stay in the sweep for good."""
    from losslab.config import build
    from losslab.evaluation.scoring import require_same_data

    folders = {job.folder for job in new}
    for same in grouped(jobs, lambda job: str(job.config["data"])):
        for result in map(Result.of, same):
            if "data_checksum" in result.environment or result.job.folder in folders:
                require_same_data(result, build.dataset(result.job))
