"""The options in conf/, which are also the list of valid keys and of built-in targets."""

from collections.abc import Iterable
from copy import copy
from functools import cache
from pathlib import Path

import yaml

from losslab.errors import LosslabError, suggest
from losslab.runs.job import Config, Job, flatten

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE.parents[1] / "conf" if _PACKAGE.parent.name == "src" else _PACKAGE / "conf"
GROUPS = ("model", "loss", "optimizer", "scheduler", "data")  # those with a `_target_`


def _settings(path: Path) -> Config:
    content = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return {
        key: value for key, value in content.items() if key not in ("defaults", "hydra", "resume", "extend")
    }


@cache
def common_defaults() -> Config:
    """The keys that every job has, whatever its options."""
    groups = {"penalty": _settings(CONF / "penalty/none.yaml"), "data": _settings(CONF / "data_base.yaml")}
    return flatten(_settings(CONF / "train.yaml") | groups)


@cache
def _options(group: str) -> dict[str, Config]:
    return {path.stem: _settings(path) for path in sorted((CONF / group).glob("*.yaml"))}


@cache
def targets(group: str) -> dict[str, list[str]]:
    """Each built-in `_target_` of the group, and its keys."""
    return {option["_target_"]: [f"{group}.{key}" for key in option] for option in _options(group).values()}


def optional_data_keys(target: str | None) -> Config:
    """Those that a user's own data option may leave out, with their defaults."""
    option = next((option for option in _options("data").values() if option["_target_"] == target), {})
    defaults = {key.removeprefix("data."): value for key, value in common_defaults().items()} | option
    optional = ("folds", "fold", "test_path", "label_flips", "group", "keep", "sheet", "positives")
    return {key: copy(defaults[key]) for key in optional if key in defaults}


def is_builtin(job: Job, group: str) -> bool:
    return job.value(f"{group}._target_") in targets(group)


def default_launcher() -> Config:
    return launcher_options(_settings(CONF / "hydra/launcher/cohort.yaml"))


def launcher_options(launcher: Config) -> Config:
    return {key: value for key, value in launcher.items() if key != "_target_"}


def unknown_key(key: str, known: Iterable[str]) -> LosslabError:
    group, _, name = key.partition(".")
    known = [k for k in known if not k.endswith("_target_") and k.startswith("hydra") == (group == "hydra")]
    options = _options(group) if group in GROUPS and "seed" in known else {}  # only `train` has the groups
    if owners := [f"{group}={option}" for option, settings in options.items() if name in settings]:
        return LosslabError(f"'{key}' does not apply to the chosen {group}. It needs {' or '.join(owners)}.")
    elsewhere = [k for k in known if k.endswith(f".{key.rpartition('.')[2]}")]
    siblings = [k for k in known if k.startswith(f"{group}.") and name]
    return LosslabError(f"Unknown key '{key}'. {suggest(key, elsewhere or siblings or known)}")
