"""A finished run, as users meet it in Python."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import nn

from losslab.errors import LosslabError
from losslab.evaluation.inputs import Reading, read_inputs
from losslab.evaluation.model import Model
from losslab.evaluation.predictions import Predictions
from losslab.runs.job import Config
from losslab.runs.result import Record, Result


@dataclass(frozen=True)
class Run:
    """A trained model with its results, as `losslab.train` and `losslab.load` return it."""

    checkpoint: Path
    result: Result | None = field(repr=False)  # None for a checkpoint away from its run folder
    model: Model = field(repr=False)
    refusal: str | None = field(default=None, repr=False)  # why it must not be used to predict
    others: Sequence[Model] = field(default=(), repr=False)  # of a sweep's other folds, which predict with it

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
        """The plain head, in eval mode: preprocessed features [batch, features] to scores."""
        return self.model.head

    def require_usable(self) -> None:
        if self.refusal:
            raise LosslabError(self.refusal)

    def predict(
        self, source: Any, encoding: str | None = None, decimal: str = "auto", sheet: str | int | None = None
    ) -> Predictions:
        """For a path (picture, folder, table or .npz), Pillow pictures, an array or a data frame."""
        self.require_usable()
        reading = Reading(encoding, decimal, sheet)
        return Predictions.make(self.models, lambda spec: read_inputs(source, spec, reading))
