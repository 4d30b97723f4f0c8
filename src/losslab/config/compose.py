"""Overrides to configurations and checked jobs, through Hydra."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, OverrideType
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from losslab.config.builtin import CONF, optional_data_keys, unknown_key
from losslab.config.checks import check
from losslab.config.hydra_internals import config_loader
from losslab.errors import LosslabError, suggest
from losslab.runs.folders import new_output
from losslab.runs.job import PLACES, Job, flatten, override_key


@dataclass
class Composer:
    """Composes one command's config, and turns Hydra's errors into messages."""

    loader: ConfigLoader
    name: str = "train"
    _composed: dict[tuple[str, ...], tuple[DictConfig, dict[str, Any]]] = field(default_factory=dict)

    @classmethod
    def create(cls, name: str = "train", config_dir: str | Path | None = None) -> "Composer":
        if config_dir and not Path(config_dir).is_dir():
            raise LosslabError(f"--config-dir: {config_dir} is not a folder.")
        OmegaConf.register_new_resolver("new_output", lambda: str(new_output()), use_cache=True, replace=True)
        return cls(config_loader(name, CONF, Path(config_dir) if config_dir else None), name)

    def compose(self, overrides: Sequence[str], mode: RunMode = RunMode.RUN) -> DictConfig:
        with self.explained(overrides):
            config = self.loader.load_configuration(self.name, list(overrides), mode, from_shell=False)
        HydraConfig.instance().set_config(config)
        return config

    def job(self, overrides: Sequence[str], folder: Path = Path(), composed: DictConfig | None = None) -> Job:
        """Composing takes some 50 ms, so jobs that differ only in plain values share one composition."""
        values = {o.key_or_group: o.value() for o in map(parse, overrides) if self._is_plain_value(o)}
        shape = tuple(override_key(o) if override_key(o) in values else o for o in overrides)
        if shape not in self._composed:
            config = composed or self.compose(overrides)
            choices = choices_of(config.hydra)
            with open_dict(config):
                del config["hydra"]
            self._composed[shape] = config, choices
        config, choices = self._composed[shape]
        with self.explained(overrides):
            for key, value in values.items():
                OmegaConf.update(config, key, value, merge=False)
        return self.checked(config, choices, for_the_task(overrides), folder)

    def checked(self, config: DictConfig, choices: dict[str, Any], overrides: list[str], folder: Path) -> Job:
        resolved, raw = self.resolved(config), str(OmegaConf.to_container(config))
        resolved = {key: value for key, value in resolved.items() if key not in ("resume", "extend")}
        if data := resolved.get("data"):
            data |= {
                key: value
                for key, value in optional_data_keys(data.get("_target_")).items()
                if key not in data
            }
        job = Job(folder, resolved, choices, overrides)
        check(job, referenced=re.findall(r"(?<!\\)\$\{([\w.]+)", raw))
        for key in PLACES:  # so that the run can be resumed from any folder
            if resolved["data"].get(key):
                resolved["data"][key] = str(to_path(resolved["data"][key]))
        return job

    def resolved(self, config: DictConfig) -> Any:
        with self.explained([]):
            values = {key: config[key] for key in config if key != "hydra"}
            plain = partial(OmegaConf.to_container, resolve=True, throw_on_missing=True)
            return {
                key: plain(value) if OmegaConf.is_config(value) else value for key, value in values.items()
            }

    def _is_plain_value(self, override: Override) -> bool:
        key = override.key_or_group
        nested = "." in key and "@" not in override.get_key_element() and not key.startswith("hydra")
        return (
            override.type is OverrideType.CHANGE
            and (nested or key == "seed")
            and not isinstance(override.value(), dict)
        )

    @contextmanager
    def explained(self, overrides: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except MissingConfigException as error:
            missing = error.missing_cfg_file or ""
            if missing.startswith("data/") and Path(path := missing.removeprefix("data/")).exists():
                kind = "folder" if Path(path).is_dir() else "arrays" if path.endswith(".npz") else "table"
                advice = shlex.join([f"data={kind}", f"data.path={path}"])
                raise LosslabError(f"To train on {path}, write {advice}") from error
            group, _, option = missing.rpartition("/")
            hint = suggest(option, self.loader.get_group_options(group))
            raise LosslabError(
                f"Unknown option {group}={option}. {hint} Your own options need --config-dir."
            ) from error
        except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
            first = str(error).splitlines()[0]
            if match := re.match(r"(?:Could not override|Error merging override) '?([\w./-]+)", first):
                others = [
                    o for o in overrides if override_key(o) != match[1] and not parse(o).is_sweep_override()
                ]
                base = OmegaConf.to_container(self.compose(others))
                known = [*flatten(base)]  # type: ignore[arg-type]
                known += self.loader.list_groups("") if "model" in base else []  # type: ignore[operator]
                if match[1] not in known:
                    raise unknown_key(match[1], known) from error
            if match := re.match(r"Ambiguous value for argument '(.*)'", first):
                first = (
                    f"{match[1]} lists several values. Add -m to sweep over them, or write a list as [a,b]."
                )
            raise LosslabError(str(error) if isinstance(error, YAMLError) else first) from error


@cache
def parse(override: str) -> Override:
    try:
        return OverridesParser.create().parse_overrides([override])[0]
    except OverrideParseException as error:
        raise LosslabError(
            f"Cannot read '{override}'. Write settings as key=value, and lists as [a,b]."
            + " Within braces, put a path or a name in quotes." * ("={" in override)
        ) from error


def choices_of(hydra: Any) -> dict[str, str | None]:
    return {
        group: option
        for group, option in sorted(hydra.runtime.choices.items())
        if not group.startswith(("hydra/", "table_defaults"))
    }


def for_the_task(overrides: Sequence[str]) -> list[str]:
    """Without those that configure Hydra itself."""
    return [override for override in overrides if not override_key(override).startswith(("hydra.", "hydra/"))]


def to_path(text: str | Path) -> Path:
    return Path(text).expanduser().resolve()
