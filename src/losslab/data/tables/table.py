"""A CSV file, a Parquet file or a data frame, as named columns that arrive a batch at a time."""

import csv
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from losslab.data.tables.cells import normalized
from losslab.data.tables.layout import Layout, find_layout
from losslab.errors import LosslabError, suggest

MAX_COLUMNS = 20_000
_PANDAS_INDEX = "__index_level_"

# Cells, and each row's number as a spreadsheet shows it.
Batches = Iterator[tuple[pa.RecordBatch, np.ndarray]]


@dataclass(frozen=True)
class Table:
    source: str
    names: list[str]
    batches: Callable[[], Batches] = field(repr=False)
    header: bool = True
    delimiter: str | None = None

    def __post_init__(self) -> None:
        if len(self.names) > MAX_COLUMNS:
            raise LosslabError(
                f"{self.source} has {len(self.names):,} columns; the limit is {MAX_COLUMNS:,}."
            )
        for name, count in Counter(self.names).items():
            if count > 1:
                raise LosslabError(f"{self.source} has {count} columns named '{name}'. Rename all but one.")

    def find(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs from it in case or by a comment sign."""
        if name in self.names:
            return name
        alike = [own for own in self.names if own.casefold().removeprefix("# ") == name.casefold()]
        return alike[0] if len(alike) == 1 else None

    def column(self, key: str, wanted: str | int) -> str:
        """A column by its name, or else by its index from 0."""
        name = normalized(str(wanted))
        if found := self.find(name):
            return found
        if name.removeprefix("-").isdecimal() and -len(self.names) <= int(name) < len(self.names):
            return self.names[int(name)]
        hint = (
            suggest(name, self.names)
            if self.header
            else f"It has no header, so give an index from 0 to {len(self.names) - 1}."
        )
        raise LosslabError(f"{key}: {self.source} has no column '{name}'. {hint}")


def open_table(
    path: Path, encoding: str, header: bool | str = "auto", expected: Collection[str] = ()
) -> Table:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers", ".json", ".zip", ".gz"):
        raise LosslabError(
            f"{path}: {path.suffix} files are not read. Save the table as plain CSV, TSV or Parquet."
        )
    with _explained(path, encoding):
        if path.suffix.lower() in (".parquet", ".pq"):
            file = pyarrow.parquet.ParquetFile(path)
            return _typed(str(path), file.schema_arrow, file.iter_batches)
        layout = find_layout(path, encoding, header, expected)
    return Table(
        str(path), layout.names, partial(_read_text, path, encoding, layout), layout.header, layout.delimiter
    )


def from_frame(frame: Any) -> Table:
    """pandas, Polars, Arrow, or a dictionary of columns or of one row's values."""
    if isinstance(frame, dict) and all(value is None or np.isscalar(value) for value in frame.values()):
        frame = {name: [value] for name, value in frame.items()}
    try:
        table = pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise LosslabError(f"The data frame cannot be read: {error}") from error
    return _typed("the data frame", table.schema, table.to_batches)


def _typed(source: str, schema: pa.Schema, read: Callable[[], Any]) -> Table:
    kept = [i for i, name in enumerate(schema.names) if not name.startswith(_PANDAS_INDEX)]

    def batches() -> Batches:
        first = 1
        with _explained(source):
            for batch in read():
                yield batch.select(kept), np.arange(first, first + len(batch))
                first += len(batch)

    return Table(source, [normalized(schema.names[i]) for i in kept], batches)


def _read_text(path: Path, encoding: str, layout: Layout) -> Batches:
    skipped: list[int] = []
    ragged: list[str] = []

    def on_other_width(row: Any) -> str:
        if row.text.lstrip().startswith("#") or not row.text.replace(layout.delimiter, "").strip():
            skipped.append(row.number)
            return "skip"
        ragged.append(
            f"{path}, row {row.number}: {row.actual_columns} fields, "
            f"where the other rows have {layout.width}."
        )
        return "error"

    fields = [str(i) for i in range(layout.width)]
    # One thread, since only then does Arrow count rows.
    reading = pyarrow.csv.ReadOptions(
        use_threads=False,
        block_size=max(1 << 22, layout.width << 12),
        skip_rows=layout.skip,
        column_names=fields,
        encoding=encoding,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=layout.delimiter,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=on_other_width,
    )
    converting = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(fields, pa.string()), null_values=[""], strings_can_be_null=True
    )
    first, used = layout.skip + 1, len(layout.names)
    with _explained(path, encoding, ragged):
        for batch in pyarrow.csv.open_csv(path, reading, parsing, converting):
            numbers = np.arange(first, first + len(batch) + len(skipped))
            numbers = numbers[~np.isin(numbers, skipped)][: len(batch)]
            first = numbers[-1] + 1 if len(batch) else first
            if any(column.null_count < len(batch) for column in batch.columns[used:]):
                raise LosslabError(f"{path}: a row up to {first - 1} has values beyond the last column.")
            _refuse_stray_quotes(path, batch, numbers, layout)
            keep = _holds_data(batch)
            yield (batch, numbers) if keep is None else (batch.filter(keep), numbers[keep])


def _refuse_stray_quotes(path: Path, batch: pa.RecordBatch, numbers: np.ndarray, layout: Layout) -> None:
    """A lone quote opens a cell that swallows the following rows."""
    for name, column in zip(layout.names, batch.columns, strict=False):
        if not any(end in bytes(column.buffers()[2] or b"") for end in (b"\n", b"\r")):
            continue
        for row, text in zip(numbers, column.to_pylist(), strict=True):
            marks = [line.count(layout.delimiter) for line in (text or "").splitlines()]
            whole_rows = len(marks) > 2 and set(marks[1:-1]) == {layout.width - 1}
            if whole_rows or (len(marks) == 2 and sum(marks) == layout.width - 1 > 2):
                raise LosslabError(
                    f"{path}, row {row}, column '{name}': a quote opens here and takes in the next rows. "
                    "Close or remove it."
                )


def _holds_data(batch: pa.RecordBatch) -> np.ndarray | None:
    """False for blank rows and comments. None if there are neither."""
    first, *others = batch.columns
    keep = pc.invert(pc.match_substring_regex(first, r"^#\s+\D")).fill_null(True)
    if all(column.null_count for column in others):
        filled = pc.invert(pc.match_substring_regex(first, r"^\s*(#|$)")).fill_null(False)
        keep = pc.and_(keep, reduce(pc.or_, [column.is_valid() for column in others], filled))
    return None if pc.all(keep).as_py() else keep.to_numpy(zero_copy_only=False)


@contextmanager
def _explained(source: Path | str, encoding: str = "", ragged: Collection[str] = ()) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LosslabError(f"{source} cannot be read: {error.strerror or error}") from error
    except (UnicodeError, pa.ArrowException, csv.Error) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise LosslabError(
                f"{source} is not {encoding} text. Name its encoding, as in data.encoding=cp1252, "
                "cp949 or utf-16."
            ) from error
        empty = "Empty CSV" in str(error) or "Could not skip" in str(error)
        message = f"{source} has no data rows." if empty else f"{source} cannot be read: {error}"
        raise LosslabError(next(iter(ragged), message)) from error
