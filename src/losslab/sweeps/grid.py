"""From a command line to a sweep's jobs. Every job is checked before any starts."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path

from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from losslab import terminal
from losslab.config.arguments import CommandLine
from losslab.config.builtin import GROUPS, launcher_options
from losslab.config.checks import check_compared, check_launcher
from losslab.config.compose import Composer, for_the_task, parse
from losslab.config.hydra_internals import BasicSweeper
from losslab.config.quoting import FOLDER_KEYS
from losslab.errors import LosslabError
from losslab.runs.folders import SweepPlan
from losslab.runs.job import ARRAYS, Job, data_name, flatten, folder_names, grouped, override_key

MAX_JOBS = 10_000
FOLDS, SMALL_TEST = 5, 1000  # data.folds=auto gives so many folds where the test split has fewer samples


def list_jobs(line: CommandLine, master: DictConfig, folder: Path) -> SweepPlan:
    if "hydra.sweep.subdir" in map(override_key, line.overrides):
        raise LosslabError("hydra.sweep.subdir cannot be set: a job's folder is named for what varies.")
    launcher = launcher_options(master.hydra.launcher) if uses_cohorts(master) else {}
    check_launcher(launcher)
    jobs = _grid(line, master) if master.hydra.sweeper._target_.endswith(".BasicSweeper") else []
    jobs = [replace(job, folder=folder / name) for job, name in zip(jobs, folder_names(jobs), strict=True)]
    arguments = [argument for argument in line.arguments if override_key(argument) not in FOLDER_KEYS]
    return SweepPlan(folder, arguments, launcher, jobs)


def uses_cohorts(master: DictConfig) -> bool:
    return master.hydra.launcher._target_.endswith(".CohortLauncher")


def master_of(line: CommandLine) -> DictConfig:
    """The configuration that the jobs share. A swept group stands at its default in it, which may lack the
    group's other keys, so those are left out."""
    swept = {override_key(o) for o in line.overrides if parse(o).is_sweep_override() and not is_values(o)}
    shared = [o for o in line.overrides if not (_group_of(o) in swept and _sets_values(o))]
    return line.composer.compose(shared, RunMode.MULTIRUN)


def is_values(override: str) -> bool:
    """As in data={path:a.csv,label:y}, which sets keys and does not choose an option."""
    return override.partition("=")[2].lstrip().startswith("{") and override_key(override) in GROUPS


def axes(line: CommandLine, master: DictConfig) -> dict[tuple[str, bool], list[str]]:
    """For each key, an override for each of its values. What is typed replaces an experiment's list."""
    listed = [f"{key}={values}" for key, values in (master.hydra.sweeper.params or {}).items()]
    found = {}
    for override in listed + for_the_task(line.overrides):
        try:
            (values,) = BasicSweeper.split_arguments([parse(override)], None)
        except HydraException as error:
            hint = "A grid takes lists and ranges; intervals need a sweeper plugin."
            raise LosslabError(f"{error}. {hint}") from error
        found[override.partition("=")[0], is_values(override)] = [value for (value,) in values]
    return found


def _grid(line: CommandLine, master: DictConfig) -> list[Job]:
    lists = list(axes(line, master).values())
    if master.compare.search == "staged" and _runs_whole(line, master):
        lists.append(["compare.search=grid"])
    _check_count(math.prod(map(len, lists)))
    points = _applicable([list(point) for point in product(*lists)], line.composer)
    # The same job twice, as from seed=0,0, would pass for a repeat.
    jobs = list({str((job.config, job.choices)): job for job in map(line.composer.job, points)}.values())
    check_compared(jobs, jobs[0].config["compare"])
    jobs = _folded(jobs, line)
    _check_count(len(jobs))
    return jobs


def _check_count(jobs: int) -> None:
    if not 0 < jobs <= MAX_JOBS:
        raise LosslabError(f"The sweep has {jobs:,} jobs; it may have 1 to {MAX_JOBS:,}.")


def _runs_whole(line: CommandLine, master: DictConfig) -> bool:
    """Whether an experiment's staged search gives way: to values that the user has typed for a tuned key,
    or to a launcher that takes all jobs at once."""
    typed = {override_key(override): parse(override) for override in line.overrides}
    if "compare.search" not in typed:
        swept = [key for key in master.compare.tune if key in typed and typed[key].is_sweep_override()]
        return bool(swept) or not uses_cohorts(master)
    if not uses_cohorts(master):
        raise LosslabError("compare.search=staged needs the default launcher. Use compare.search=grid.")
    return False


def _group_of(override: str) -> str:
    return override_key(override).partition(".")[0]


def _sets_values(override: str) -> bool:
    return _group_of(override) in GROUPS and ("." in override_key(override) or is_values(override))


def _applicable(points: list[list[str]], composer: Composer) -> list[list[str]]:
    """In `loss=ce,gce loss.q=0.3`, the key goes only to the options that have it. If none does, it stays,
    and composing reports it."""
    keys: dict[str, set[str]] = {}  # of each option

    def option(point: list[str], group: str) -> str | None:
        return next((o for o in point if o.startswith(f"{group}=") and not is_values(o)), None)

    def fits(override: str, choice: str) -> bool:
        if choice not in keys:
            keys[choice] = set(flatten(OmegaConf.to_container(composer.compose([choice]))))  # type: ignore[arg-type]
        group = _group_of(override)
        wanted = (
            flatten({group: parse(override).value()}) if is_values(override) else [override_key(override)]
        )
        return keys[choice].issuperset(wanted)

    options = {group: {found for point in points if (found := option(point, group))} for group in GROUPS}

    def meant_for_others(override: str, point: list[str]) -> bool:
        if not _sets_values(override) or len(choices := options[_group_of(override)]) < 2:
            return False
        own = option(point, _group_of(override)) or ""
        return not fits(override, own) and any(fits(override, choice) for choice in choices)

    return [[override for override in point if not meant_for_others(override, point)] for point in points]


def _folded(jobs: Sequence[Job], line: CommandLine) -> list[Job]:
    """A job for each fold. Folds are repeats, so they take the place of seeds that were not typed."""
    first = min(job.value("seed") for job in jobs)
    seeds_typed = "seed" in map(override_key, line.overrides)
    folded, refused = [], []
    for same in grouped(jobs, lambda job: str(job.config["data"] | {"split_seed": None})):
        asked = same[0].value("data.folds") if same[0].value("data.fold") is None else None
        if not (folds := asked and _folds_for(same[0])):
            folded += same
            refused += [data_name(same[0])] * isinstance(asked, int)
            continue
        for job in same:
            rest = [override for override in job.overrides if override_key(override) != "data.folds"]
            for fold in range(folds if seeds_typed or job.value("seed") == first else 0):
                data = job.config["data"] | {"folds": folds, "fold": fold}
                overrides = [*rest, f"data.folds={folds}", f"data.fold={fold}"]
                folded.append(replace(job, config=job.config | {"data": data}, overrides=overrides))
    if refused:
        message = (
            f"data.folds does not apply to {', '.join(sorted(set(refused)))}, whose test split is fixed."
        )
        if not any(job.value("data.fold") is not None for job in folded):
            raise LosslabError(f"{message} For repeats, sweep seed or data.split_seed.")
        terminal.say(message)
    return folded


def _folds_for(job: Job) -> int | None:
    if not job.value("data.test_size") or job.value("data.test_path"):
        return None
    asked, path = job.value("data.folds"), job.value("data.path")
    if asked != "auto" and not (path and (Path(path).is_dir() or job.value("data._target_") == ARRAYS)):
        return asked  # only a folder or an archive can have a test split inside
    from losslab.config import build

    try:
        data = build.dataset(job)
    except LosslabError:  # its jobs will say so
        return None
    if data.own_test:
        return None
    return asked if asked != "auto" else FOLDS if len(data.test) < SMALL_TEST else None
