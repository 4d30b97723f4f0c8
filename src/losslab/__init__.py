"""Train linear and MLP classifiers, and compare their losses fairly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from losslab.api.comparison import compare as compare
    from losslab.api.exporting import export as export
    from losslab.api.loading import load as load
    from losslab.api.training import train as train
    from losslab.lit.classifiers import Classifier as Classifier
    from losslab.lit.classifiers import LogisticClassifier as LogisticClassifier
    from losslab.lit.classifiers import MLPClassifier as MLPClassifier
    from losslab.lit.classifiers import SoftmaxClassifier as SoftmaxClassifier
    from losslab.lit.datamodules import FolderDataModule as FolderDataModule
    from losslab.lit.datamodules import MNISTDataModule as MNISTDataModule
    from losslab.lit.datamodules import TableDataModule as TableDataModule

__version__ = "0.2.0"

_HOMES = {
    "api.comparison": ["compare"],
    "api.exporting": ["export"],
    "api.loading": ["load"],
    "api.training": ["train"],
    "lit.classifiers": ["Classifier", "LogisticClassifier", "MLPClassifier", "SoftmaxClassifier"],
    "lit.datamodules": ["FolderDataModule", "MNISTDataModule", "TableDataModule"],
}
__all__ = [name for names in _HOMES.values() for name in names]


def __getattr__(name: str) -> Any:
    """Each name is imported on first use, since torch and Lightning take seconds."""
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"losslab.{module}"), name)
    raise AttributeError(f"module 'losslab' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*globals(), *__all__]
