"""A command's arguments: Hydra's flags, and the overrides."""

from collections.abc import Sequence
from dataclasses import dataclass

from hydra._internal.hydra import Hydra
from hydra._internal.utils import get_args_parser
from omegaconf import OmegaConf

from losslab import terminal
from losslab.cli.checks import check_value
from losslab.cli.compose import Composer, choices_of, parse
from losslab.cli.quoting import quote_override
from losslab.cli.shipped import commented_settings, unknown_key
from losslab.errors import LosslabError
from losslab.runs.job import Config, flatten


@dataclass(frozen=True)
class CommandLine:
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
        overrides = [quote_override(override, flags.multirun) for override in flags.overrides]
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
            for key in flatten(settings).keys() ^ known.keys():
                raise unknown_key(key, known)
        for key, value in flatten(settings).items():
            if value is not None:
                check_value(key, value)
        for key in required:
            if not settings[key]:
                raise LosslabError(f"{key}=... is missing. See {terminal.command(composer.name, '--help')}")
        return settings


def _help(composer: Composer, overrides: Sequence[str]) -> str:
    """Hydra's own help takes a second to list the groups."""
    config = composer.compose(overrides)
    options = composer.loader.repository.get_group_options  # type: ignore[attr-defined]
    groups = "".join(f"{group}: {', '.join(options(group))}\n" for group in choices_of(config.hydra))
    few_keys = composer.name in ("eval", "predict", "report")
    settings = commented_settings(composer.name) if few_keys else OmegaConf.to_yaml(composer.resolved(config))
    parts = [
        config.hydra.help.header.replace("losslab ", terminal.program),
        groups and f"Groups (group=option):\n\n{groups}",
        f"Settings (key=value):\n\n{settings}",
        "--config-dir DIR adds your own options; --hydra-help lists the other flags.",
    ]
    return "\n".join(filter(None, parts))
