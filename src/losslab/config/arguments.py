"""A command's arguments: Hydra's flags, and the overrides."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from losslab import terminal
from losslab.config.builtin import unknown_key
from losslab.config.checks import check_value
from losslab.config.compose import Composer, choices_of, parse
from losslab.config.hydra_internals import Hydra, get_args_parser
from losslab.config.keys import KEYS
from losslab.config.quoting import quote_override
from losslab.errors import LosslabError
from losslab.runs.job import Config, flatten


@dataclass(frozen=True)
class CommandLine:
    """The arguments of a command, or of the API call that stands for it."""

    composer: Composer
    arguments: list[str]  # as typed
    overrides: list[str]  # quoted for Hydra
    multirun: bool
    config_dir: str | None

    @classmethod
    def read(cls, name: str, arguments: Sequence[str]) -> "CommandLine":
        """Flags that only ask for information, such as --help, are answered here and end the program."""
        parser = get_args_parser()
        parser.prog, parser.usage = terminal.command(name).strip(), "%(prog)s [-m] [key=value ...]"
        flags = parser.parse_intermixed_args(arguments)
        if flags.config_path or flags.experimental_rerun:
            raise LosslabError("Add your own options with --config-dir, and run again with resume=FOLDER.")
        composer = Composer.create(flags.config_name or name, flags.config_dir)
        lists = flags.multirun or any(override.startswith("extend=") for override in flags.overrides)
        overrides = [quote_override(override, lists) for override in flags.overrides]
        flags.overrides = overrides
        for override in overrides:
            parse(override)
        hydra = Hydra(name, composer.loader)
        with composer.explained(overrides):
            if flags.help:
                terminal.say(_help(composer, overrides))
            elif flags.hydra_help:
                hydra.hydra_help(composer.name, parser, flags)
            elif flags.cfg:
                hydra.show_cfg(composer.name, overrides, flags.cfg, flags.package, flags.resolve)
            elif flags.info:
                hydra.show_info(flags.info, composer.name, overrides)
            elif flags.shell_completion:
                hydra.shell_completion(composer.name, overrides)
            else:
                return cls(composer, list(arguments), overrides, flags.multirun, flags.config_dir)
        raise SystemExit(0)

    def settings(self, *required: str) -> Config:
        """The checked configuration of a command other than `train`."""
        composer = self.composer
        settings = composer.resolved(composer.compose(self.overrides))
        if any(override.startswith(("+", "~")) for override in self.overrides):
            known = flatten(composer.resolved(composer.compose([])))
            if changed := flatten(settings).keys() ^ known.keys():
                raise unknown_key(min(changed), known)
        for key, value in flatten(settings).items():
            if value is not None:
                check_value(key, value)
        for key in required:
            if not settings[key]:
                raise LosslabError(f"{key}=... is missing. See {terminal.command(composer.name, '--help')}")
        return settings


def _help(composer: Composer, overrides: Sequence[str]) -> str:
    config = composer.compose(overrides)
    # A filter would open every file.
    options = partial(composer.loader.get_group_options, results_filter=None)
    groups = "".join(f"{group}: {', '.join(options(group))}\n" for group in choices_of(config.hydra))
    parts = [
        config.hydra.help.header.replace("losslab ", terminal.program),
        groups and f"Groups (group=option):\n\n{groups}",
        "Settings (key=value):\n\n" + "".join(_explained(composer.resolved(config))),
        "--config-dir DIR adds your own options; --hydra-help lists the other flags.",
    ]
    return "\n".join(filter(None, parts))


def _explained(settings: Config, prefix: str = "") -> Iterator[str]:
    """As lines of YAML, each with its key's meaning and any fixed choices."""
    indent = "  " * prefix.count(".")
    for name, value in settings.items():
        if isinstance(value, dict) and value:
            yield f"{indent}{name}:\n"
            yield from _explained(value, f"{prefix}{name}.")
            continue
        key = KEYS.get(prefix + name)
        choices = f" ({key.rule.wanted})" if key and len(key.rule.options) > 1 else ""
        shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield f"{indent}{name}: {shown}" + (f" # {key.meaning}{choices}\n" if key else "\n")
