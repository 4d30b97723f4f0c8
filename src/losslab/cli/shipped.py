"""The configuration that ships with losslab, which is also the list of valid keys and targets."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import yaml

from losslab.errors import LosslabError, suggest
from losslab.runs.job import Config, flatten

_PACKAGE = Path(__file__).parents[1]
CONF = _PACKAGE.parents[1] / "conf" if _PACKAGE.parent.name == "src" else _PACKAGE / "conf"
GROUPS = ("model", "loss", "optimizer", "scheduler", "data")  # those with a `_target_`


def _settings(path: Path) -> Config:
    content = yaml.load(path.read_bytes(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return {key: value for key, value in content.items() if key not in ("defaults", "hydra", "resume")}


@cache
def common_keys() -> list[str]:
    groups = {"penalty": _settings(CONF / "penalty/none.yaml"), "data": _settings(CONF / "data_base.yaml")}
    return list(flatten(_settings(CONF / "train.yaml") | groups))


@cache
def targets(group: str) -> dict[str, list[str]]:
    """Each built-in `_target_` of the group, and its keys."""
    options = map(_settings, sorted((CONF / group).glob("*.yaml")))
    return {option["_target_"]: [f"{group}.{key}" for key in option] for option in options}


def default_launcher() -> Config:
    return launcher_options(_settings(CONF / "hydra/launcher/cohort.yaml"))


def launcher_options(launcher: Config) -> Config:
    return {key: value for key, value in launcher.items() if key != "_target_"}


def unknown_key(key: str, known: Iterable[str]) -> LosslabError:
    group = key.partition(".")[0]
    known = [
        name
        for name in known
        if not name.endswith("_target_") and (name.startswith("hydra") == (group == "hydra"))
    ]
    elsewhere = [name for name in known if name.endswith(f".{key.rpartition('.')[2]}")]
    siblings = [name for name in known if name.startswith(f"{group}.") and "." in key]
    if group in GROUPS and any(key in keys for keys in targets(group).values()):
        return LosslabError(f"'{key}' does not apply to the chosen {group}. {suggest(key, siblings)}")
    return LosslabError(f"Unknown key '{key}'. {suggest(key, elsewhere or siblings or known)}")
