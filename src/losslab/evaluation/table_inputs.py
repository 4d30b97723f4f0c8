"""A new table's rows as a trained model's input."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from losslab.data.columns import Columns, Texts
from losslab.data.pixels import Pixels
from losslab.data.tables.cells import category
from losslab.data.tables.leaks import ones_of
from losslab.data.tables.reading import Contents, Kind, read_columns
from losslab.data.tables.table import Table, from_frame, open_table
from losslab.errors import LosslabError, listed
from losslab.evaluation.inputs import Inputs, as_bytes
from losslab.runs.checkpoints import ModelSpec


def read_rows(
    source: Any, spec: ModelSpec, encoding: str | None, decimal: str, labelled: bool = False
) -> tuple[Inputs, Tensor]:
    """A path's or a data frame's rows, and if they are `labelled` their classes."""
    encoder, classes = spec.encoder, spec.classes
    trained = encoder if isinstance(encoder, Columns) else Columns([])
    if isinstance(source, Path):
        blank_rows = encoder is trained and not labelled  # each row of the file gets its prediction
        table = open_table(
            source, encoding or trained.encoding, "auto", trained.layout, blank_rows, trained.edition
        )
    else:
        table = from_frame(source, trained.edition)
    labels = list(classes) if trained.one_hot else [trained.label]
    if isinstance(encoder, Pixels):
        table, kinds = _pixel_columns(table, encoder)
    else:
        table, kinds = _matched(table, encoder, labels)
    labels = [table.column("the label", name) for name in labels] if labelled else []
    contents = read_columns(table, kinds | dict.fromkeys(labels, "label"), decimal, trained.decimal)

    if isinstance(encoder, Pixels):
        pixels = as_bytes(np.array([contents.cells[name] for name in kinds]).T)
        x = encoder.prepare(torch.from_numpy(pixels).reshape(-1, *encoder.shape))
    else:
        x = encoder.encode(contents.cells, np.arange(len(contents.rows)))
    notes = _unseen(contents, trained) + trained.far_out(contents.cells, contents.rows)
    inputs = Inputs(list(range(1, len(x) + 1)), x, notes=notes)
    return inputs, _labels(table, contents, labels, classes) if labelled else torch.empty(0)


def _pixel_columns(table: Table, encoder: Pixels) -> tuple[Table, dict[str, Kind]]:
    if not table.header and len(table.names) == encoder.width + 1:
        table = replace(table, names=["label", *table.names[1:]])  # MNIST's CSV copies put it first
    pixels = [name for name in table.names if name.lower() not in ("label", "id", "imageid", "unnamed 0")]
    if len(pixels) != encoder.width:
        raise LosslabError(f"{table.source} has {len(pixels)} pixel columns; the run takes {encoder.width}.")
    return table, dict.fromkeys(pixels, "number")


def _matched(table: Table, encoder: Columns, labels: list[str]) -> tuple[Table, dict[str, Kind]]:
    """The table with training's column names: by name, or by place if either of the two has none."""
    needed, layout = [column.name for column in encoder.columns], encoder.layout
    orders = [layout, [name for name in layout if name not in labels], needed]
    order = next((order for order in orders if len(order) == len(table.names)), None)
    if order and (_numbered(table.names) or (_numbered(layout) and not set(needed) <= set(table.names))):
        table = replace(table, names=order)
    elif not table.header:
        raise LosslabError(
            f"{table.source} has {len(table.names)} columns and no header. "
            f"Training had {len(layout)}, with the label."
        )
    respelled = {table.find(name): name for name in set(needed) - set(table.names)}
    table = replace(table, names=[n if n in layout else respelled.get(n, n) for n in table.names])
    if missing := [name for name in needed if name not in table.names]:
        raise LosslabError(
            f"{table.source} lacks columns that the run was trained on: {listed(missing, 10)}."
        )
    return table, {c.name: "number" if c.categories is None else "text" for c in encoder.columns}


def _numbered(names: list[str]) -> bool:
    return names == [str(index) for index in range(len(names))]


def _unseen(contents: Contents, encoder: Columns) -> list[str]:
    notes = []
    for column in encoder.columns:
        cells = contents.cells[column.name]
        if isinstance(cells, Texts) and (new := sorted(set(cells.values) - set(column.categories or []))):
            notes.append(
                f"Column '{column.name}': read as blank, as training never saw them: {listed(new, 5)}"
            )
    return notes


def _labels(table: Table, contents: Contents, labels: list[str], classes: Sequence[str]) -> Tensor:
    label, *more = labels
    if more:
        ones = [ones_of(contents.cells[name]) for name in labels]
        if any(column is None for column in ones) or (np.sum(ones, 0) != 1).any():  # type: ignore[arg-type]
            raise LosslabError(f"{table.source}: each row must set exactly one of {listed(labels, 10)}.")
        return torch.from_numpy(np.argmax(ones, 0))  # type: ignore[arg-type]
    cells = contents.cells[label]
    assert isinstance(cells, Texts)
    y = cells.indices_in([category(name) for name in classes])
    if (y < 0).any():
        row = y.argmin()
        text = contents.spellings[cells.values[cells.codes[row]]] if cells.codes[row] >= 0 else ""
        raise LosslabError(
            f"{table.source}, row {contents.rows[row]}, column '{label}': "
            f"'{text}' is not one of the run's classes."
        )
    return torch.from_numpy(y)
