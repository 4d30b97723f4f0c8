"""`_target_`s: making objects of them, and checking a stored one before it is imported."""

import inspect
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from hydra.utils import get_object
from omegaconf import OmegaConf

from losslab.config.builtin import GROUPS, targets
from losslab.config.compose import Composer
from losslab.errors import LosslabError, suggest
from losslab.runs.job import Config, override_key

_LIGHTNINGS = re.compile(r"lightning\.pytorch\.(callbacks|loggers|profilers)\.[A-Z]\w+")


def factory(place: str, settings: Config) -> partial[Any]:
    """The `_target_` with its other settings filled in, and any that have a `_target_` themselves built.
    Unlike Hydra's `instantiate`, this reads no text as an interpolation: the config is resolved already."""
    options = {
        key: built(f"{place}.{key}", value)
        for key, value in settings.items()
        if key not in ("_target_", "_partial_")
    }
    target = settings["_target_"]
    try:
        function = get_object(target)
    except (ImportError, ValueError) as error:
        cause = error.__cause__ or error
        raise LosslabError(
            f"{place}._target_: cannot import {target}: {cause}. Is it on PYTHONPATH?"
        ) from error
    parameters = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    if not takes_any and (key := min(options.keys() - parameters.keys(), default=None)):
        raise LosslabError(f"{target} does not take '{place}.{key}'. {suggest(key, parameters)}")
    return partial(function, **options)


def built(place: str, value: Any) -> Any:
    """The value, with an object in place of each `_target_`."""
    if isinstance(value, list):
        return [built(place, item) for item in value]
    if not isinstance(value, dict):
        return value
    if "_target_" not in value:
        return {key: built(f"{place}.{key}", item) for key, item in value.items()}
    make = factory(place, value)
    try:
        return make if value.get("_partial_") else make()
    except ImportError as error:
        raise LosslabError(f"{place} needs a package that is not installed: {error}") from error
    except Exception as error:
        raise LosslabError(f"{place}: {value['_target_']} refuses its arguments: {error}") from error


def require_known_targets(
    composer: Composer,
    config: Config,
    choices: Mapping[str, Any],
    source: Path,
    overrides: Sequence[str] = (),
) -> None:
    """A stored config is data. Each class that it names must be built in, or one of Lightning's, or named
    today too: by the same option, or by one of the `overrides`."""
    builtin = {target for group in GROUPS for target in targets(group)}
    for group, settings in config.items():
        stored = {name for name in _targets_in(settings) - builtin if not _LIGHTNINGS.fullmatch(name)}
        if not stored:
            continue
        chosen = {name: choices[name] for name in ("experiment", group) if choices.get(name)}
        for name, option in chosen.items():
            if option not in composer.loader.get_group_options(name) or not re.fullmatch(r"[\w.-]+", option):
                raise LosslabError(
                    f"{source} was trained with {name}={option}, which is not in the config search path. "
                    "Give the folder that holds it with --config-dir."
                )
        typed = [override for override in overrides if override_key(override).partition(".")[0] == group]
        composed = composer.compose([*(f"{name}={option}" for name, option in chosen.items()), *typed])
        today = OmegaConf.to_container(composed).get(group)  # type: ignore[union-attr]
        if unknown := stored - _targets_in(today):
            raise LosslabError(
                f"{source} names {unknown.pop()} under {group}, and today's config does not. "
                "A stored name is never imported. If you had typed it as an override, type that again."
            )


def _targets_in(value: Any) -> set[str]:
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    own = {str(value["_target_"])} if isinstance(value, dict) and "_target_" in value else set()
    return own.union(*map(_targets_in, items))
