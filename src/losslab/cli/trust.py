"""Stored configurations are data: a `_target_` in one is compared with today's before it is imported."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from losslab.cli.compose import Composer
from losslab.cli.shipped import GROUPS, targets
from losslab.errors import LosslabError
from losslab.runs.job import Config


def require_trusted(
    composer: Composer,
    config: Config,
    choices: Mapping[str, str | None],
    source: Path,
    overrides: Sequence[str] = (),
) -> None:
    """Each of `config`'s groups must name a built-in, or what its stored choice names today."""
    for group in GROUPS:
        stored = config.get(group, {}).get("_target_")
        if stored is None or stored in targets(group):
            continue
        chosen = {name: choices[name] for name in ("experiment", group) if choices.get(name)}
        for name, option in chosen.items():
            if option not in composer.loader.get_group_options(name) or not re.fullmatch(r"[\w.-]+", option):
                raise LosslabError(
                    f"{source} was trained with {name}={option}, which is not in the config search path. "
                    "Give the folder that holds it with --config-dir."
                )
        overridden = [override for override in overrides if override.startswith(f"{group}._target_=")]
        composed = composer.compose([*(f"{name}={option}" for name, option in chosen.items()), *overridden])
        today = composed[group]._target_
        if today != stored:
            raise LosslabError(
                f"{source} names {group}._target_={stored}, but {group}={choices.get(group)} is {today}. "
                "A stored name is never imported."
            )
