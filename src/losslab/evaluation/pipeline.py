"""All that lies between raw values and probabilities, as one module that can be exported."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from losslab.data.columns import Column, Columns, Encoding
from losslab.data.pixels import Pixels, deskewed
from losslab.evaluation.model import Model
from losslab.models.links import LINKS


class Pipeline(nn.Module):
    """Takes pixels [batch, channels, height, width] from 0 to 255, or the `columns` [batch, columns].
    The models of several folds are averaged."""

    def __init__(self, models: Sequence[Model]) -> None:
        super().__init__()
        self.columns = _all_columns([e for model in models if isinstance(e := model.spec.encoder, Columns)])
        self.folds = nn.ModuleList(_Fold(model, self.columns) for model in models)

    def forward(self, raw: Tensor) -> Tensor:
        return torch.stack([fold(raw) for fold in self.folds]).mean(0).float()


class _Fold(nn.Module):
    def __init__(self, model: Model, inputs: Sequence[Column]) -> None:
        super().__init__()
        self.encoder, self.head, self.link = model.spec.encoder, model.head, LINKS[model.spec.link]
        if isinstance(self.encoder, Columns):
            self.encoding = Encoding(self.encoder.columns, inputs)

    def forward(self, raw: Tensor) -> Tensor:
        if isinstance(self.encoder, Pixels):
            x = self.encoder.features(deskewed(raw) if self.encoder.deskew else raw)
        else:
            x = self.encoding(raw.T.double()).T
        return self.link.log_probabilities(self.head(x).T.double()).exp().T


def _all_columns(encoders: Sequence[Columns]) -> list[Column]:
    """In the table's order. A rare category, or a nearly constant column, may be known to one fold only."""
    found: dict[str, Column] = {}
    for column in (column for encoder in encoders for column in encoder.columns):
        first = found.setdefault(column.name, column)
        if first.categories is not None and column.categories is not None:
            categories = sorted({*first.categories, *column.categories})
            found[column.name] = replace(
                first, categories=categories, spellings=first.spellings | column.spellings
            )
    return [found[name] for encoder in encoders[:1] for name in encoder.layout if name in found]
