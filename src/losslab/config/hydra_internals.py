"""All of Hydra's private names that losslab uses. A test fails when one of them moves."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.hydra_config import HydraConfig

__all__ = ["BasicSweeper", "Callbacks", "Hydra", "config_loader", "get_args_parser", "hydra_state_kept"]


def config_loader(name: str, conf: Path, config_dir: Path | None) -> ConfigLoader:
    """Unlike `hydra.initialize`, this leaves the global Hydra to whoever calls losslab."""
    search_path = create_config_search_path(str(conf))
    if config_dir:  # before the built-in options, so that a new one of those never replaces a user's
        search_path.prepend("command-line", f"file://{config_dir.resolve()}", SearchPathQuery("main"))
    version.setbase("1.3")
    return Hydra(name, ConfigLoaderImpl(search_path)).config_loader


@contextmanager
def hydra_state_kept() -> Iterator[None]:
    """The caller may be a Hydra application itself."""
    holders = HydraConfig.instance(), version.VersionBase.instance()
    states = [dict(vars(holder)) for holder in holders]
    try:
        yield
    finally:
        for holder, state in zip(holders, states, strict=True):
            vars(holder).update(state)
