"""`data=table`: from a table to splits, with the preprocessing fitted on the training rows alone."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from losslab.data.columns import Cells, Column, Columns, Texts
from losslab.data.dataset import Dataset, Split, check_classes, check_size, natural_order
from losslab.data.splits import Splitter
from losslab.data.tables.cells import resembles_number
from losslab.data.tables.reading import Contents, Kind, read_columns
from losslab.data.tables.table import MAX_COLUMNS, open_table
from losslab.errors import LosslabError, listed

MAX_CATEGORIES = 1000  # in one column
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average")
_IDENTIFIER = re.compile(r"(?i:#|unnamed.*|id|idx|index|no\.?|row.?(names?|number)?|.*[_ .]id)|.*[a-z]I[dD]")


def load(
    split: Splitter,
    path: str,
    label: str | int | None,
    drop: Sequence[str | int],
    categorical: Sequence[str | int],
    header: bool | str,
    encoding: str,
    decimal: str,
) -> Dataset:
    if Path(path).is_dir():
        raise LosslabError(f"data.path: {path} is a folder. For pictures use data=folder.")
    table = open_table(Path(path), encoding, header)
    dropped = {table.column("data.drop", name) for name in drop}
    kept = [name for name in table.names if name not in dropped]
    if len(kept) < 2:
        raise LosslabError(
            f"{path} needs a label column and a feature column, separated by , ; | or tabs. Found: {kept}."
        )
    target = kept[-1] if label is None else table.column("data.label", label)
    if target in dropped:
        raise LosslabError(f"'{target}' is both data.label and in data.drop.")
    kinds: dict[str, Kind] = dict.fromkeys(kept, "either")
    kinds |= {
        name: "text" for name in (table.column("data.categorical", c) for c in categorical) if name in kinds
    }
    contents = read_columns(table, kinds | {target: "label"}, decimal)
    cells = contents.cells
    _refuse_total_row(path, contents)
    labels = cells.pop(target)
    assert isinstance(labels, Texts)

    labelled = np.flatnonzero(labels.codes >= 0)
    notes = [f"Label: column '{target}'{' (the last; data.label chooses another)' if label is None else ''}."]
    notes += [] if table.header else ["No header row was found, so columns go by their index from 0."]
    if len(labelled) < len(labels.codes):
        first = contents.rows[labels.codes < 0][0]
        notes.append(
            f"Left out {len(labels.codes) - len(labelled):,} rows without a label, "
            f"the first being row {first}."
        )
    keys = natural_order(labels.values)
    check_classes(
        len(keys), len(labelled), f"column '{target}' of {path}", "Choose the label with data.label=COLUMN."
    )
    if len(keys) > 20 and all(map(resembles_number, keys)) and any(re.search(r"[.,]\d", key) for key in keys):
        raise LosslabError(
            f"{path}: column '{target}' holds measurements and not classes. Choose data.label=COLUMN."
        )
    y = torch.from_numpy(labels.indices_in(keys))
    rows = [labelled[part.numpy()] for part in split(y[labelled])]

    fitted, constant = [], []
    for name in cells:
        if len(cells) > 1 and _numbers_the_rows(name, cells[name]):
            notes.append(f"Left out column '{name}', which only numbers the rows.")
            continue
        if kinds[name] == "either":
            _refuse_identifier(path, name, cells[name])
        if column := Column.fit(name, cells[name][rows[0]]):
            fitted.append(column)
        else:
            constant.append(name)
    if constant:
        notes.append(f"Left out {len(constant)} constant or empty columns: {listed(constant, 5)}")
    encoder = Columns(fitted, target, table.names, encoding, contents.decimal)
    if not 0 < encoder.width <= MAX_COLUMNS:
        raise LosslabError(
            f"{path} comes to {encoder.width:,} features after encoding; it may have 1 to {MAX_COLUMNS:,}."
        )
    check_size(len(labelled), encoder.width, "Use fewer rows, or drop columns with data.drop.")
    if texts := [column.name for column in encoder.columns if column.categories is not None]:
        notes.append(f"Read as categories: {listed(texts, 10)}")

    train, val, test = (Split(encoder.encode(cells, part), y[part], torch.from_numpy(part)) for part in rows)
    classes = [contents.spellings[key] for key in keys]
    notes.append(f"Classes: {listed(classes, 12)}")
    with Path(path).open("rb") as file:
        return Dataset(
            train, val, test, classes, encoder, hashlib.file_digest(file, "sha256").hexdigest(), notes
        )


def _numbers_the_rows(name: str, cells: Cells) -> bool:
    """In a file that is sorted by class, such a column would give the label away."""
    if isinstance(cells, Texts) or len(cells) < 2:
        return False
    if _IDENTIFIER.fullmatch(name):
        return bool((cells == np.floor(cells)).all()) and len(np.unique(cells)) == len(cells)
    return len(cells) >= 20 and cells[0] in (0, 1) and bool((np.diff(cells) == 1).all())


def _refuse_total_row(path: str, contents: Contents) -> None:
    for cells in contents.cells.values():
        if not isinstance(cells, Texts) or (last := cells.codes[-1]) < 0:
            continue
        if _SUMMARY.fullmatch(cells.values[last]) and (cells.codes == last).sum() == 1:
            raise LosslabError(
                f"{path}, row {contents.rows[-1]}: this looks like a summary and not a sample. Remove it."
            )


def _refuse_identifier(path: str, name: str, cells: Cells) -> None:
    if isinstance(cells, Texts) and len(cells.values) > min(MAX_CATEGORIES, max(20, len(cells.codes) // 2)):
        raise LosslabError(
            f"{path}: column '{name}' has {len(cells.values):,} different texts in {len(cells.codes):,} "
            "rows, such as "
            f"'{cells.values[0][:40]}', as identifiers and dates do. Leave it out with data.drop=[{name}], "
            f"or keep it with data.categorical=[{name}]."
        )
