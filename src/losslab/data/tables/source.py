"""`data=table`: from a table to splits, with the preprocessing fitted on the training rows alone."""

import hashlib
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from losslab.data.columns import Cells, Column, Columns, Texts
from losslab.data.dataset import Dataset, Split, check_classes, check_size, natural_order
from losslab.data.splits import Splitter
from losslab.data.tables.cells import resembles_number
from losslab.data.tables.reading import TOO_LARGE, Contents, Kind, read_columns
from losslab.data.tables.table import MAX_COLUMNS, Table, open_table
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
    target, kinds = _roles(table, label, drop, categorical)
    contents = read_columns(table, kinds | {target: "label"}, decimal)
    _refuse_total_row(path, contents)
    notes = [f"Label: column '{target}'{' (the last; data.label chooses another)' if label is None else ''}."]
    notes += [] if table.header else ["No header row was found, so columns go by their index from 0."]

    y, classes = _labels(path, target, contents, notes)
    labelled = np.flatnonzero(y >= 0)
    rows = [labelled[part.numpy()] for part in split(y[labelled])]
    columns = _fitted(path, kinds, contents, rows[0], notes)
    encoder = Columns(columns, target, table.names, encoding, contents.decimal)
    if not 0 < encoder.width <= MAX_COLUMNS:
        raise LosslabError(
            f"{path} comes to {encoder.width:,} features after encoding; it may have 1 to {MAX_COLUMNS:,}."
        )
    check_size(len(labelled), encoder.width, TOO_LARGE)
    notes.append(f"Classes: {listed(classes, 12)}")

    train, val, test = (Split(encoder.encode(contents.cells, r), y[r], torch.from_numpy(r)) for r in rows)
    with Path(path).open("rb") as file:
        checksum = hashlib.file_digest(file, "sha256").hexdigest()
    return Dataset(train, val, test, classes, encoder, checksum, notes)


def _roles(
    table: Table, label: str | int | None, drop: Sequence[str | int], categorical: Sequence[str | int]
) -> tuple[str, dict[str, Kind]]:
    """The label's column, and how to read each feature's."""
    dropped = {table.column("data.drop", name) for name in drop}
    kept = [name for name in table.names if name not in dropped]
    if len(kept) < 2:
        raise LosslabError(
            f"{table.source} needs a label column and a feature column, separated by , ; | or tabs. "
            f"Found: {kept}."
        )
    target = kept[-1] if label is None else table.column("data.label", label)
    if target in dropped:
        raise LosslabError(f"'{target}' is both data.label and in data.drop.")
    texts = {table.column("data.categorical", name) for name in categorical}
    return target, {name: "text" if name in texts else "either" for name in kept if name != target}


def _labels(path: str, target: str, contents: Contents, notes: list[str]) -> tuple[Tensor, list[str]]:
    """Each row's class index, or −1 without a label; and the classes' names."""
    labels, remedy = contents.cells[target], "Choose the label with data.label=COLUMN."
    assert isinstance(labels, Texts)
    if len(blank := contents.rows[labels.codes < 0]):
        notes.append(f"Left out {len(blank):,} rows without a label, the first being row {blank[0]}.")
    keys = natural_order(labels.values)
    check_classes(len(keys), len(contents.rows) - len(blank), f"column '{target}' of {path}", remedy)
    if len(keys) > 20 and all(map(resembles_number, keys)):
        if any(re.search(r"[.,]\d", key) for key in keys):
            raise LosslabError(f"{path}: column '{target}' holds measurements and not classes. {remedy}")
        notes.append(f"Each of the label's {len(keys)} numbers is a class: losslab does no regression.")
    return torch.from_numpy(labels.indices_in(keys)), [contents.spellings[key] for key in keys]


def _fitted(
    path: str, kinds: dict[str, Kind], contents: Contents, train: np.ndarray, notes: list[str]
) -> list[Column]:
    """The columns that something can be learned from."""
    columns, constant = [], []
    for name, kind in kinds.items():
        cells = contents.cells[name]
        if len(kinds) > 1 and _numbers_the_rows(name, cells):
            notes.append(f"Left out column '{name}', which only numbers the rows.")
            continue
        if kind == "either":
            _refuse_identifier(path, name, cells)
        if column := Column.fit(name, cells[train]):
            columns.append(column)
        else:
            constant.append(name)
    if constant:
        notes.append(f"Left out {len(constant)} constant or empty columns: {listed(constant, 5)}")
    if texts := [column.name for column in columns if column.categories is not None]:
        notes.append(f"Read as categories: {listed(texts, 10)}")
    return columns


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
            f"rows, such as '{cells.values[0][:40]}', as identifiers and dates do. "
            f"Leave it out with data.drop=[{name}], or keep it with data.categorical=[{name}]."
        )
