"""A new table's rows as a trained model's input."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from losslab.data.columns import Columns, Texts
from losslab.data.pixels import Pixels, as_bytes
from losslab.data.tables.advice import refusal
from losslab.data.tables.cells import IDENTIFIER, category
from losslab.data.tables.formats import TableFile
from losslab.data.tables.leaks import ones_of
from losslab.data.tables.reading import Contents, Kind, read_columns
from losslab.data.tables.table import Table, from_frame
from losslab.errors import LosslabError, Unlabelled, listed
from losslab.evaluation.inputs import Inputs, ReadOptions
from losslab.runs.checkpoints import ModelSpec


def read_rows(
    source: Any, spec: ModelSpec, reading: ReadOptions, labelled: bool = False
) -> tuple[Inputs, Tensor]:
    """The rows of a path, a table or a data frame, and if they are `labelled` their classes."""
    encoder, classes = spec.encoder, spec.classes
    trained = encoder if isinstance(encoder, Columns) else Columns([])
    if isinstance(source, Path):
        table = TableFile(
            source,
            reading.encoding or trained.encoding,
            sheet=reading.sheet,
            usual_sheet=trained.sheet,
            expected=set(trained.layout),
            blank_rows=encoder is trained and not labelled,  # each row of the file gets its prediction
            edition=trained.edition,
        ).open()
    else:
        table = source if isinstance(source, Table) else from_frame(source, trained.edition)
    labels = list(classes) if trained.one_hot else [trained.label]
    if isinstance(encoder, Pixels):
        table, kinds = _pixel_columns(table, encoder)
    else:
        table, kinds = _matched(table, encoder, labels)
    if labelled and (lacking := [name for name in labels if not table.find(name)]):
        raise Unlabelled(f"{table.source} has no labels to score by: it lacks the column '{lacking[0]}'.")
    labels = [found for name in labels if (found := table.find(name))]
    spare = [name for name in table.names if name not in kinds and name not in labels]
    extra: dict[str, Kind] = dict.fromkeys(labels, "label")
    if not labelled:
        extra = dict.fromkeys(_candidates(table, spare), "verbatim")
    contents = read_columns(table, kinds | extra, reading.decimal, trained.decimal)
    if faults := {name: fault for name, fault in contents.faults.items() if extra.get(name) != "verbatim"}:
        raise refusal(table, faults, "\nCorrect or empty those cells.")

    for column in trained.columns:  # a data frame's booleans often become numbers on the way
        cells = contents.cells[column.name]
        if isinstance(cells, Texts) and column.categories == ["false", "true"]:
            values = [{"0": "false", "1": "true"}.get(value, value) for value in cells.values]
            contents.cells[column.name] = replace(cells, values=values)
    if isinstance(encoder, Pixels):
        pixels = as_bytes(np.array([contents.cells[name] for name in kinds]).T)
        x = encoder.prepare(torch.from_numpy(pixels).reshape(-1, *encoder.shape))
    else:
        x = encoder.encode(contents.cells, np.arange(len(contents.rows)))
    notes = _unseen(contents, trained) + trained.far_out(contents.cells, contents.rows)
    notes += table.notes
    inputs = Inputs(list(range(1, len(x) + 1)), x, notes=notes)
    if labelled:
        return inputs, _labels(table, contents, labels, classes)
    identifier = _identifier(contents, list(extra))
    if (
        not identifier
        and (first := table.names[0]) in kinds
        and re.search(r"(?i)(^|[\W_])id([\W_]|$)", first)
    ):
        identifier = _identifier(read_columns(table, {first: "verbatim"}, "point"), [first])  # a feature too
    return replace(inputs, identifier=identifier), torch.empty(0)


def _candidates(table: Table, spare: list[str]) -> list[str]:
    """The unused columns that may name the rows: those that are called so, and the first."""
    named = sorted(filter(IDENTIFIER.fullmatch, spare), key=lambda name: name.lower().startswith("unnamed"))
    return named[:10] + [name for name in table.names[:1] if name in spare]


def _identifier(contents: Contents, candidates: list[str]) -> dict[str, list[str]]:
    """The first candidate in which no text repeats, or else the first that is called an identifier."""
    found = {name: cells for name in candidates if isinstance(cells := contents.cells.get(name), Texts)}
    unique = [name for name, cells in found.items() if len(cells.values) == (cells.codes >= 0).sum() > 0]
    return {
        name: np.array([*found[name].values, ""], object)[found[name].codes].tolist()
        for name in [*unique, *filter(IDENTIFIER.fullmatch, found)][:1]
    }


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
    names = [name for name in table.names if name not in labels]
    by_index = layout[-1:] == ["label"] and _numbered(layout[:-1]) and _numbered(names)  # as arrays are
    if by_index and table.header and len(names) not in (len(layout) - 1, len(needed)):
        raise LosslabError(f"{table.source} has {len(names)} columns, and training had {len(layout) - 1}.")
    order = next((order for order in orders if len(order) == len(table.names)), None)
    if order and (_numbered(table.names) or (_numbered(layout) and not set(needed) <= set(table.names))):
        table = replace(table, names=order)
    elif not table.header:
        raise LosslabError(
            f"{table.source} has {len(table.names)} columns and no header. "
            f"Training had {len(layout)}, with the label."
        )
    respelled = {table.find(name): name for name in needed} | {name: name for name in layout}
    table = replace(table, names=[respelled.get(name, name) for name in table.names])
    if missing := [name for name in needed if name not in table.places]:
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
    if not cells.values:
        raise Unlabelled(f"{table.source} has no labels to score by: its column '{label}' is empty.")
    y = cells.indices_in([category(name) for name in classes])
    if (y < 0).any():
        row = y.argmin()
        text = cells.spellings[cells.values[cells.codes[row]]] if cells.codes[row] >= 0 else ""
        raise LosslabError(
            f"{table.source}, row {contents.rows[row]}, column '{label}': "
            f"'{text}' is not one of the run's classes."
        )
    return torch.from_numpy(y)
