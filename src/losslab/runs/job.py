"""A job is one training run as it was asked for."""

import json
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

from losslab.runs.migrations import FORMAT

Config = dict[str, Any]  # resolved, and made of plain values
TABLE = "losslab.data.tables.source.load"  # the `_target_` of data=table
ARRAYS = "losslab.data.arrays.load"
# These leave the experiment as it is. Data may move, since its checksum is compared.
CHANGEABLE = (
    "engine",
    "trainer.accelerator",
    "trainer.devices",
    "trainer.enable_progress_bar",
    "data.path",
    "data.root",
    "data.test_path",
)
PLACES = ("path", "root", "test_path")  # the keys of `data` that name files
SPLIT_KEYS = ("data.split_seed", "data.fold")  # like the seed, these make repeats of one experiment

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    """The stored form of a job: plain values, from which `config.build` makes objects."""

    folder: Path
    config: Config
    choices: dict[str, str | None]  # the option chosen in each group
    overrides: list[str]
    edition: int = FORMAT  # of the default rules; see migrations.py

    @cached_property
    def settings(self) -> Config:
        """The values under their dotted keys, and each group's choice."""
        return flatten(self.config) | self.choices

    def value(self, key: str) -> Any:
        return self.settings.get(key)

    @cached_property
    def experiment(self) -> str:
        """Equal for copies of a job. The keys that resuming may change count as they were typed."""
        fixed = {key: value for key, value in self.settings.items() if key not in (*CHANGEABLE, "figures")}
        typed = [o for o in self.overrides if override_key(o) == "data" or override_key(o) in CHANGEABLE]
        return json.dumps([fixed, sorted(typed)], sort_keys=True)

    def with_own_data(self) -> "Job":
        """Data that came from Python lie in the run's or its sweep's folder, and move with that."""
        data = dict(self.config["data"])
        for key in PLACES:
            if re.fullmatch(r"data-[0-9a-f]{8}\.\w+", name := Path(data.get(key) or "").name):
                beside = (folder / name for folder in (self.folder, self.folder.parent))
                data[key] = next((str(path) for path in beside if path.exists()), data[key])
        return replace(self, config=self.config | {"data": data})

    def stored(self) -> Config:
        return {key: getattr(self, key) for key in ("config", "choices", "overrides", "edition")}

    def describe(self, keys: Iterable[str]) -> str:
        return " ".join(f"{key}={self.text(key)}" for key in keys if key in self.settings)

    def text(self, key: str) -> str:
        value = self.value(key)
        if isinstance(value, str):
            return value
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def flatten(config: Config, prefix: str = "") -> Config:
    flat: Config = {}
    for key, value in config.items():
        nested = isinstance(value, dict) and key != "class_weight"  # whose keys are the user's classes
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def data_name(job: Job) -> str:
    """For people: the option's name, or for a user's file or folder its own."""
    option, path = job.choices["data"], job.value("data.path")
    return Path(path).name if path and option in ("table", "arrays", "folder") else str(option)


def override_key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def varying(jobs: Sequence[Job]) -> list[str]:
    """The keys in which the jobs differ: those that were overridden, and any that these do not explain."""
    differing = {
        key
        for key in {key for job in jobs for key in job.settings}
        if len({repr(job.value(key)) for job in jobs}) > 1  # as 1 and 1.0 can mean different things
    }
    keys = differing & {override_key(override) for job in jobs for override in job.overrides}
    # A group's choice explains its keys. The seed explains nothing, or what follows it would be pooled.
    for candidates in (differing & {group for job in jobs for group in job.choices}, differing - {"seed"}):
        alike = grouped(jobs, partial(Job.describe, keys=keys - {"seed"}))
        keys |= {
            key
            for key in candidates
            if any(job.value(key) != group[0].value(key) for group in alike for job in group)
        }
    return sorted(keys | differing & {"seed"})


def keys_that_differ(jobs: Sequence[Job], keys: Iterable[str]) -> list[str]:
    """Those of the keys whose values are not the same in all the jobs."""
    return [key for key in keys if len({job.text(key) for job in jobs}) > 1]


def grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups: dict[Hashable, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return list(groups.values())


def folder_names(jobs: Sequence[Job]) -> list[str]:
    """Names such as loss-bce_seed-0, safe in any file system, shell and override."""
    keys = varying(jobs)
    names = ["_".join(_naming(job, keys))[:200] or "run" for job in jobs]
    if len({name.lower() for name in names}) < len(names):
        return [f"{name}_{number}" for number, name in enumerate(names)]
    return names


def _naming(job: Job, keys: Sequence[str]) -> Iterator[str]:
    for key in keys:
        if key in job.settings:
            is_path = key.removeprefix("data.") in PLACES and job.value(key)
            yield f"{key}-{_safe(Path(job.value(key)).name if is_path else job.text(key))}"


def _safe(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("-.")[-40:]
