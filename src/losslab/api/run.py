"""A finished run, as users meet it in Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from torch import nn

from losslab import terminal
from losslab.errors import LosslabError
from losslab.evaluation.inputs import ReadOptions, read_inputs
from losslab.evaluation.model import Model
from losslab.evaluation.predictions import Predictions
from losslab.runs.job import Config
from losslab.runs.result import Record, Result

if TYPE_CHECKING:
    from losslab.api.comparison import Comparison


@dataclass(frozen=True)
class Run:
    """A trained model with its results, as `losslab.train` and `losslab.load` return it."""

    checkpoint: Path
    result: Result | None = field(repr=False)  # None for a checkpoint away from its run folder
    model: Model = field(repr=False)
    refusal: str | None = field(default=None, repr=False)  # why it must not be used to predict
    others: Sequence[Model] = field(default=(), repr=False)  # of a sweep's other folds, which predict with it
    sweep: Path | None = field(default=None, repr=False)  # the folder of the sweep that it stands for

    @property
    def models(self) -> list[Model]:
        return [self.model, *self.others]

    @property
    def folder(self) -> Path | None:
        return self.result.job.folder if self.result else None

    @property
    def status(self) -> str | None:
        return self.result.status if self.result else None

    @property
    def metrics(self) -> dict[str, float]:
        return self.result.metrics if self.result else {}

    @property
    def history(self) -> list[Record]:
        return self.result.history if self.result else []

    @property
    def config(self) -> Config:
        return self.result.job.config if self.result else {}

    @property
    def classes(self) -> list[str]:
        return self.model.spec.classes

    @property
    def module(self) -> nn.Module:
        """The plain head, in eval mode: preprocessed features [batch, features] to scores. It lacks the
        preprocessing, which `losslab.export` includes."""
        return self.model.head

    @cached_property
    def comparison(self) -> "Comparison":
        """Of the sweep that the run stands for."""
        from losslab.api.comparison import compare

        if not self.sweep:
            raise LosslabError('One run has no comparison. Train a sweep, as with "-m", "loss=ce,hinge".')
        return compare(self.sweep)

    def _repr_html_(self) -> str:
        from losslab.api import display

        return display.of_run(self)

    def __fspath__(self) -> str:
        """So that a run stands wherever its path may."""
        return str(self.sweep or self.checkpoint)

    def require_usable(self) -> None:
        if self.refusal:
            raise LosslabError(self.refusal)

    def predict(
        self, source: Any, encoding: str | None = None, decimal: str = "auto", sheet: str | int | None = None
    ) -> Predictions:
        """For a path (picture, folder, table or .npz), Pillow pictures, an array or a data frame."""
        self.require_usable()
        reading = ReadOptions(encoding, decimal, sheet)
        source = list(source) if isinstance(source, Iterator) else source
        found = Predictions.make(self.models, lambda spec: read_inputs(source, spec, reading))
        for note in found.notes:
            terminal.say(note, "yellow")
        return replace(found, index=source.index) if hasattr(source, "iloc") and source.ndim == 2 else found
