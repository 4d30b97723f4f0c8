"""A new table's rows as a trained model's input."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from losslab.data.columns import Columns, Texts
from losslab.data.dataset import Encoder
from losslab.data.pixels import Pixels
from losslab.data.tables.cells import category
from losslab.data.tables.reading import Kind, read_columns
from losslab.data.tables.table import Table, from_frame, open_table
from losslab.errors import LosslabError, listed
from losslab.evaluation.inputs import Inputs, as_bytes


@dataclass(frozen=True)
class Rows:
    """How to read a table for one model."""

    encoder: Encoder
    encoding: str | None = None
    decimal: str = "auto"

    def read(self, source: Any, classes: Sequence[str] = ()) -> tuple[Inputs, Tensor]:
        """A path's or a data frame's rows, and given the `classes` their labels."""
        table, label, kinds = self._open(source)
        if classes and label not in table.names:
            raise LosslabError(f"{table.source} has no label column '{label}'.")
        contents = read_columns(table, kinds | ({label: "label"} if classes else {}), self.decimal)
        cells, count, notes = contents.cells, len(contents.rows), []
        if isinstance(self.encoder, Pixels):
            pixels = np.stack([cells[name] for name in kinds], 1)  # type: ignore[misc]
            x = self.encoder.prepare(torch.from_numpy(as_bytes(pixels)).view(-1, *self.encoder.shape))
        else:
            x = self.encoder.encode(cells, np.arange(count))
            for column in self.encoder.columns:
                texts = cells[column.name]
                if isinstance(texts, Texts) and (
                    unseen := sorted(set(texts.values) - set(column.categories or []))
                ):
                    notes.append(
                        f"Column '{column.name}': read as blank, since training never saw them: "
                        f"{listed(unseen, 5)}"
                    )
        inputs = Inputs(list(range(1, count + 1)), x, notes=notes)
        if not classes:
            return inputs, torch.empty(0)
        labels = cells[label]
        assert isinstance(labels, Texts)
        y = labels.indices_in([category(name) for name in classes])
        for row in np.flatnonzero(y < 0)[:1]:
            text = contents.spellings[labels.values[labels.codes[row]]] if labels.codes[row] >= 0 else ""
            raise LosslabError(
                f"{table.source}, row {contents.rows[row]}, column '{label}': "
                f"'{text}' is not one of the run's classes."
            )
        return inputs, torch.from_numpy(y)

    def _open(self, source: Any) -> tuple[Table, str, dict[str, Kind]]:
        """The table, its label column's name, and the columns that the model reads."""
        encoder = self.encoder
        layout, trained_with = (
            (encoder.layout, encoder.encoding) if isinstance(encoder, Columns) else ([], "utf-8")
        )
        table = (
            open_table(source, self.encoding or trained_with, expected=layout)
            if isinstance(source, Path)
            else from_frame(source)
        )
        if isinstance(encoder, Pixels):
            label = next(
                (name for name in table.names if name.lower() in ("label", "class", "target")), "label"
            )
            if not table.header and len(table.names) == encoder.width + 1:
                table = replace(table, names=[label, *table.names[1:]])  # MNIST's CSV copies put it first
            pixels = [
                name
                for name in table.names
                if name != label and name.lower() not in ("id", "imageid", "unnamed 0")
            ]
            if len(pixels) != encoder.width:
                raise LosslabError(
                    f"{table.source} has {len(pixels)} pixel columns, and this run takes {encoder.width}."
                )
            return table, label, dict.fromkeys(pixels, "number")

        needed = [column.name for column in encoder.columns]
        numbered = [table.names, layout]
        if any(names == [str(i) for i in range(len(names))] for names in numbered):  # no names to match by
            orders = [layout, [name for name in layout if name != encoder.label], needed]
            order = next((order for order in orders if len(order) == len(table.names)), None)
            if order and (
                not table.header
                or table.names == [str(i) for i in range(len(order))]
                or not set(needed) <= set(table.names)
            ):
                table = replace(table, names=order)
            elif not table.header:
                raise LosslabError(
                    f"{table.source} has {len(table.names)} columns and no header. "
                    f"Training had {len(layout)}, with the label."
                )
        respelled = {table.find(name): name for name in {*needed, encoder.label} - set(table.names)}
        table = replace(
            table, names=[name if name in layout else respelled.get(name, name) for name in table.names]
        )
        if missing := [name for name in needed if name not in table.names]:
            raise LosslabError(
                f"{table.source} lacks columns that the run was trained on: {listed(missing, 10)}."
            )
        return (
            table,
            encoder.label,
            {c.name: "number" if c.categories is None else "text" for c in encoder.columns},
        )
