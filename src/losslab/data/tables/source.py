"""`data=table`: from a table to splits, with the preprocessing fitted on the training rows alone."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np
import torch
from torch import Tensor

from losslab.data import EDITION, repeats
from losslab.data.columns import Cells, Column, Columns, Texts
from losslab.data.dataset import Dataset, Split, check_classes, check_size, file_checksum, natural_order
from losslab.data.splits import Splitter
from losslab.data.tables import leaks
from losslab.data.tables.advice import as_override, refusal
from losslab.data.tables.cells import MAX_BANDS, resembles_number
from losslab.data.tables.formats import TableFile
from losslab.data.tables.reading import TOO_LARGE, Contents, Kind, read_columns
from losslab.data.tables.table import MAX_COLUMNS, Table
from losslab.errors import LosslabError, listed

MAX_CATEGORIES = 1000  # in one column
_SUMMARY = re.compile(r"(grand )?totals?:?|sum|mean|average")

Name = str | int  # of a column, or its index


def load(
    split: Splitter,
    path: str,
    label: Name | None = None,
    drop: Sequence[Name] = (),
    categorical: Sequence[Name] = (),
    header: bool | str = "auto",
    encoding: str = "utf-8",
    decimal: str = "auto",
    group: Name | None = None,
    keep: Sequence[Name] = (),
    sheet: Name | None = None,
    edition: int = EDITION,
) -> Dataset:
    if Path(path).is_dir():
        raise LosslabError(f"data.path: {path} is a folder. For pictures use data=folder.")
    file = TableFile(Path(path), encoding, header, sheet, edition=edition)
    table = file.open() if edition > 1 else file.open_as_edition_1()
    checksum = file_checksum(Path(path)) + ("" if sheet is None else str(sheet))
    roles = ColumnRoles(label, group, drop, categorical, keep)
    try:
        data = from_table(split, table, checksum, roles, decimal, edition)
    except LosslabError as error:  # the wrong sheet, say, can be the cause of any error
        raise LosslabError("\n".join([*table.notes, str(error)])) from error
    encoder = replace(cast(Columns, data.encoder), sheet=sheet)
    return replace(data, encoder=encoder, notes=[*table.notes, *data.notes])


@dataclass
class ColumnRoles:
    """What the user has said about the columns."""

    label: Name | None = None
    group: Name | None = None
    drop: Sequence[Name] = ()
    categorical: Sequence[Name] = ()
    keep: Sequence[Name] = ()

    def __post_init__(self) -> None:
        lists = self.drop, self.categorical, self.keep
        self.drop, self.categorical, self.keep = ([v] if isinstance(v, str) else v for v in lists)


def from_table(
    split: Splitter,
    table: Table,
    checksum: str,
    roles: ColumnRoles,
    decimal: str = "auto",
    edition: int = EDITION,
    given: np.ndarray | None = None,
) -> Dataset:
    """`given` names each row's split. Edition 1 takes the last column for the label, looks for no leak but
    row numbers, and clips nothing."""
    path, label = table.source, roles.label
    subject = None if roles.group is None else table.column("data.group", roles.group)
    target, kinds = _kinds(table, roles, subject, by_name=edition > 1)
    contents = read_columns(table, kinds, decimal)
    if contents.faults.keys() & {target, subject}:
        raise refusal(table, contents.faults)
    _refuse_other_row(table, contents, target)
    _refuse_total_row(path, contents)

    block = leaks.one_hot_block(contents.cells, target) if edition > 1 else {}
    one_hot = label is None and bool(block)
    if one_hot:
        ones, classes = np.array(list(block.values())), list(block)
        y = torch.from_numpy(np.where(ones.any(0), ones.argmax(0), -1))
        notes = [f"Label: the one-hot columns {listed(classes, 12)} (data.label chooses another)."]
    else:
        why = "the last" if target == list(kinds)[-1] else "by its name"
        guessed = f" ({why}; data.label chooses another)" if label is None else ""
        notes = [f"Label: column '{target}'{guessed}."]
        if siblings := [name for name in block if name != target]:
            notes.append(f"Left out {listed(siblings, 12)}: with the label, they are one-hot columns.")
        y, classes = _labels(path, target, contents, notes)
    if len(blank := contents.rows[y.numpy() < 0]):
        notes.append(f"Left out {len(blank):,} rows without a label, the first being row {blank[0]}.")
    notes += [] if table.header else ["No header row was found, so columns go by their index from 0."]

    labelled = np.flatnonzero(y >= 0)
    kept: slice | np.ndarray = slice(None) if len(labelled) == len(y) else labelled  # a slice copies nothing
    unused = {target, subject, *block, *contents.faults}
    features = {name: contents.cells[name][kept] for name in kinds if name not in unused}
    wanted = {table.column("data.keep", name) for name in roles.keep}
    free = [name for name in features if kinds[name] == "either" and name not in wanted]
    suspects = free if len(features) > 1 else []

    def leave_out(name: str, why: str) -> None:
        del features[name]
        notes.append(
            f"Left out column '{name}', {why}. {as_override(table, 'keep', [*roles.keep, name])} keeps it."
        )

    for name in [name for name in suspects if leaks.is_row_number(name, contents.cells[name])]:
        leave_out(name, "which only numbers the rows")
    groups = None
    if edition > 1 and features:
        subjects = contents.cells[subject][kept] if subject else None
        groups = _without_leaks(features, suspects, y[kept].numpy(), subjects, leave_out, notes)
    _refuse_troublesome(table, roles, contents, [name for name in free if name in features], len(features))

    parts = (
        split(y[labelled], groups) if given is None else split.with_given(given[kept], y[labelled], groups)
    )
    rows = [labelled[part.numpy()] for part in parts]
    columns = _fitted({name: contents.cells[name] for name in features}, rows[0], edition > 1, notes)
    encoder = Columns(columns, target, table.names, table.encoding, contents.decimal, one_hot, edition)
    if not 0 < encoder.width <= MAX_COLUMNS:
        raise LosslabError(
            f"{path} comes to {encoder.width:,} features after encoding; it may have 1 to {MAX_COLUMNS:,}."
        )
    check_size(len(labelled), encoder.width, TOO_LARGE)
    notes += [*encoder.far_out(contents.cells, contents.rows), f"Classes: {listed(classes, 12)}"]

    train, val, test = (Split(encoder.encode(contents.cells, r), y[r], torch.from_numpy(r)) for r in rows)
    return Dataset(train, val, test, classes, encoder, checksum, notes)


def _kinds(table: Table, roles: ColumnRoles, group: str | None, by_name: bool) -> tuple[str, dict[str, Kind]]:
    """The label's column, and how to read each column that is used."""
    dropped, label = {table.column("data.drop", name) for name in roles.drop}, roles.label
    kept = [name for name in table.names if name not in dropped and name != group]
    if len(kept) < 2:
        raise LosslabError(
            f"{table.source} needs a label column and a feature column, separated by , ; | tabs or "
            f"spaces, in which case a text that holds one needs quotes. Found: {kept}."
        )
    # Between other columns, "class" is as likely to be a passenger's.
    named = [name for name in kept if name.casefold() in ("label", "target")]
    named += [name for name in (kept[0], kept[-1]) if name.casefold() == "class"]
    target = named[0] if by_name and named and kept[-1] not in named else kept[-1]
    if label is not None and (target := table.column("data.label", label)) not in kept:
        raise LosslabError(
            f"'{target}' is both data.label and in data.{'group' if target == group else 'drop'}."
        )
    texts = {table.column("data.categorical", name) for name in roles.categorical}
    kinds: dict[str, Kind] = {group: "text"} if group else {}
    return target, kinds | {n: "label" if n == target else "text" if n in texts else "either" for n in kept}


def _labels(path: str, target: str, contents: Contents, notes: list[str]) -> tuple[Tensor, list[str]]:
    """Each row's class index, or −1 without a label; and the classes' names."""
    labels, remedy = contents.cells[target], "Choose the label with data.label=COLUMN."
    assert isinstance(labels, Texts)
    keys = natural_order(labels.values)
    check_classes(len(keys), int((labels.codes >= 0).sum()), f"column '{target}' of {path}", remedy)
    if len(keys) > 20 and all(map(resembles_number, keys)):
        if any(re.search(r"[.,]\d", key) for key in keys):
            raise LosslabError(f"{path}: column '{target}' holds measurements and not classes. {remedy}")
        notes.append(f"Each of the label's {len(keys)} numbers is a class: losslab does no regression.")
    return torch.from_numpy(labels.indices_in(keys)), [labels.spellings[key] for key in keys]


def _without_leaks(
    features: dict[str, Cells],
    suspects: list[str],
    y: np.ndarray,
    subjects: Cells | None,
    leave_out: Callable[[str, str], None],
    notes: list[str],
) -> np.ndarray | None:
    """Take the counters and subjects among the `suspects` out of `features`. Returns the groups of rows
    that no split may divide."""

    def originals() -> np.ndarray:
        columns = [leaks.numbers_of(cells) for cells in features.values()]
        return repeats.originals(repeats.fingerprints(columns), columns)

    firsts, before = originals(), len(features)
    distinct = np.unique(firsts)
    every = slice(None) if len(distinct) == len(y) else distinct
    for name in suspects:
        if name in features and len(features) > 1 and leaks.is_counter(features[name][every]):
            leave_out(name, "which only numbers the rows")
    firsts = originals() if len(features) < before else firsts

    shuffled = np.random.RandomState(0).permutation(np.unique(firsts))
    for name in [name for name in suspects if name in features and len(features) > 1]:
        found = leaks.giveaway(features[name], y, shuffled)
        if found == "subject" and subjects is None:
            subjects = features[name]
            leave_out(name, "which gives the label away. Its rows stay together, as with data.group")
        elif found == "label":
            notes.append(f"Column '{name}' alone gives the label away. If that is a leak, use data.drop.")
    groups = repeats.as_groups(firsts, "rows", notes)
    return groups if subjects is None else repeats.joined(firsts, leaks.numbers_of(subjects))


def _fitted(features: dict[str, Cells], train: np.ndarray, clip: bool, notes: list[str]) -> list[Column]:
    """The columns that something can be learned from."""
    fitted = {name: Column.fit(name, cells[train], clip) for name, cells in features.items()}
    if constant := [name for name, column in fitted.items() if not column]:
        notes.append(f"Left out {len(constant)} constant or empty columns: {listed(constant, 5)}")
    columns = [column for column in fitted.values() if column]
    if texts := [column.name for column in columns if column.categories is not None]:
        notes.append(f"Read as categories: {listed(texts, 10)}")
    return columns


def _refuse_other_row(table: Table, contents: Contents, target: str) -> None:
    """Where one row causes all the trouble, dropping columns is the wrong remedy."""
    if len(set(contents.strays)) != 1:
        return
    row, labels = contents.strays[0], cast(Texts, contents.cells[target]).codes
    if labels[row] < 0 or (len(contents.strays) > 1 and (labels == labels[row]).sum() == 1):
        remedy = f"\nIf row {contents.rows[row]} is a second header, the units or a note, remove it."
        raise refusal(table, contents.faults, remedy)


def _refuse_total_row(path: str, contents: Contents) -> None:
    for cells in contents.cells.values():
        if not isinstance(cells, Texts) or (last := cells.codes[-1]) < 0:
            continue
        if _SUMMARY.fullmatch(cells.values[last]) and (cells.codes == last).sum() == 1:
            raise LosslabError(
                f"{path}, row {contents.rows[-1]}: this looks like a summary and not a sample. Remove it."
            )


def _refuse_troublesome(
    table: Table, roles: ColumnRoles, contents: Contents, free: list[str], others: int
) -> None:
    """One message for the columns that could not be read, and for the `free` ones of too many texts."""
    rows, faults = len(contents.rows), dict(contents.faults)
    texts = {name: cells.values for name, cells in contents.cells.items() if isinstance(cells, Texts)}
    for name in free:
        if len(values := texts.get(name, [])) > min(MAX_CATEGORIES, max(leaks.MANY, rows // 2)):
            others -= 1
            faults[name] = (
                f"column '{name}' has {len(values):,} different texts in {rows:,} rows, "
                f"such as '{values[0][:40]}', as names, dates and free text do."
            )
    if not faults:
        return
    few = [name for name in faults if name in texts and len(texts[name]) <= min(MAX_BANDS, rows // 2)]
    many = [name for name in table.names if name in faults and name not in few]
    advice = [as_override(table, "drop", [*roles.drop, *many])] if many else []
    advice += [as_override(table, "categorical", [*roles.categorical, *few])] if few else []
    remedy = f"Correct the file, or add: {' '.join(advice)}" if others or few else "No other feature is left."
    hint = "(data.categorical reads a column as categories; data.group takes one that names subjects.)"
    raise refusal(table, faults, f"\n{hint}\n{remedy}")
