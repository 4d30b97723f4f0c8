"""A job is one training run as it was asked for."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Config = dict[str, Any]  # resolved, and made of plain values


@dataclass(frozen=True)
class Job:
    folder: Path
    config: Config
    choices: dict[str, str | None]  # the option chosen in each group
    overrides: list[str]

    def value(self, key: str) -> Any:
        """A group's choice, or the value under a dotted key, or None."""
        return self.choices[key] if key in self.choices else flatten(self.config).get(key)

    def text(self, key: str) -> str:
        value = self.value(key)
        if isinstance(value, str):
            return value
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def flatten(config: Config, prefix: str = "") -> Config:
    flat: Config = {}
    for key, value in config.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat


def override_key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def varying(jobs: Sequence[Job]) -> list[str]:
    """The overridden keys in which the jobs differ."""
    keys = {override_key(override) for job in jobs for override in job.overrides}
    keys |= {
        name
        for job in jobs
        for name in flatten(job.config)
        if name.rpartition(".")[0] in keys - set(job.choices)
    }
    return sorted(key for key in keys if len({job.text(key) for job in jobs}) > 1)


def folder_names(jobs: Sequence[Job]) -> list[str]:
    """Names such as loss-bce_seed-0, safe in any file system, shell and override."""
    keys = varying(jobs)
    names = ["_".join(f"{key}-{_safe(job.text(key))}" for key in keys)[:200] or "run" for job in jobs]
    if len({name.lower() for name in names}) < len(names):
        return [f"{name}_{number}" for number, name in enumerate(names)]
    return names


def _safe(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9._-]+", "-", text).strip("-.")[-40:]
