"""Train linear and MLP classifiers, and compare their losses fairly."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from losslab.api import load, train

__all__ = ["load", "train"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """The API is imported on first use, so that `--help` does not wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module 'losslab' has no attribute '{name}'")
    from losslab import api

    return getattr(api, name)
