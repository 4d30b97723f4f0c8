"""A CSV file, a Parquet file or a data frame, as named columns that arrive a batch at a time."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from losslab.data import EDITION
from losslab.data.tables.cells import NO_NUMBER, normalized, resembles_number
from losslab.data.tables.layout import Layout, find_layout
from losslab.errors import LosslabError, suggest

MAX_COLUMNS = 20_000
_PANDAS_INDEX = "__index_level_"

# Cells, and each row's number as a spreadsheet shows it.
Batches = Iterator[tuple[pa.RecordBatch, np.ndarray]]


@dataclass(frozen=True)
class Table:
    """Named columns, whatever format they come from."""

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
    path: Path,
    encoding: str,
    header: bool | str = "auto",
    expected: Collection[str] = (),
    blank_rows: bool = False,
    edition: int = EDITION,
) -> Table:
    """With `blank_rows`, a row of empty cells counts as a row."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers", ".json", ".zip", ".gz"):
        raise LosslabError(
            f"{path}: {path.suffix} files are not read. Save the table as plain CSV, TSV or Parquet."
        )
    try:
        "".encode(encoding)
    except LookupError as error:
        raise LosslabError(
            f"data.encoding={encoding} is no encoding, as utf-8, cp1252 and cp949 are."
        ) from error
    with _explained(path, encoding):
        if path.suffix.lower() in (".parquet", ".pq"):
            file = pyarrow.parquet.ParquetFile(path)
            return _typed(str(path), file.schema_arrow, file.iter_batches, edition)
        layout = find_layout(path, encoding, header, expected)
    batches = partial(_read_text, path, encoding, layout, blank_rows, edition)
    return Table(str(path), layout.names, batches, layout.header, layout.delimiter)


def from_frame(frame: Any, edition: int = EDITION) -> Table:
    """pandas, Polars, Arrow, or a dictionary of columns or of one row's values."""
    if isinstance(frame, dict) and all(value is None or np.isscalar(value) for value in frame.values()):
        frame = {name: [value] for name, value in frame.items()}
    try:
        table = pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise LosslabError(f"The data frame cannot be read: {error}") from error
    return _typed("the data frame", table.schema, table.to_batches, edition)


def _typed(source: str, schema: pa.Schema, read: Callable[[], Any], edition: int) -> Table:
    """Edition 1 leaves the columns in their stored order and types."""
    kept = [i for i, name in enumerate(schema.names) if not name.startswith(_PANDAS_INDEX)]
    if edition > 1:  # pandas stores its index last, where the label is expected
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        kept.sort(key=lambda i: schema.names[i] not in index)

    def batches() -> Batches:
        first = 1
        with _explained(source):
            for batch in read():
                columns = [_plain(column) if edition > 1 else column for column in batch.select(kept).columns]
                yield pa.record_batch(columns, list(map(str, kept))), np.arange(first, first + len(batch))
                first += len(batch)

    return Table(source, [normalized(schema.names[i]) for i in kept], batches)


def _plain(column: pa.Array) -> pa.Array:
    """Arrow's many types of text as one, and its decimals as floats."""
    if pa.types.is_dictionary(column.type):
        return _plain(column.dictionary).take(column.indices)
    if pa.types.is_decimal(column.type):
        return column.cast(pa.string()).cast(pa.float64())  # a direct cast can miss the nearest float
    text = column.type in (pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())
    return column.cast(pa.string()) if text else column


def _read_text(path: Path, encoding: str, layout: Layout, blank_rows: bool, edition: int) -> Batches:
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

    @cache
    def with_cells() -> list[int]:
        """The rows that are no empty lines. Arrow cannot tell those from rows of empty cells."""
        with path.open(encoding=encoding, newline="") as file:
            rows = csv.reader(islice(file, layout.skip, None), delimiter=layout.delimiter)
            found = [number for number, row in enumerate(rows, layout.skip + 1) if row]
        return found if layout.width > 1 else list(range(max(found, default=0) + 1))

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
            blank = _blank(batch)
            if blank_rows and blank.any():
                blank &= ~np.isin(numbers, with_cells())
            keep = ~(blank | _comments(batch, edition))
            yield (batch, numbers) if keep.all() else (batch.filter(keep), numbers[keep])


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


def _blank(batch: pa.RecordBatch) -> np.ndarray:
    first, *others = batch.columns
    if not all(column.null_count for column in others):
        return np.zeros(len(batch), bool)
    empty = pc.equal(pc.utf8_trim_whitespace(first), "").fill_null(True)
    return np.array(reduce(pc.and_, [column.is_null() for column in others], empty))


def _comments(batch: pa.RecordBatch, edition: int) -> np.ndarray:
    """A row of the table's width that opens with # may be data. It is a comment if it has no other cell;
    or if it opens as no other row does, and has only words where the others have numbers.
    Edition 1 takes any "# word" for one."""
    marked = np.array(pc.match_substring_regex(batch.column(0), r"^\s*#").fill_null(False))
    if not marked.any():
        return marked
    usual = batch.filter(~marked)[:100].to_pydict().values()
    numeric = [
        2 * sum(resembles_number((cell or "").strip()) for cell in cells) > len(cells) for cells in usual
    ]
    rows = [[(cell or "").strip() for cell in row.values()] for row in batch.filter(marked).to_pylist()]
    openings = Counter(row[0] for row in rows)
    for place, row in zip(np.flatnonzero(marked), rows, strict=True):
        filled = [cell for cell in compress(row, numeric) if cell not in NO_NUMBER]
        misfit = edition == 1 or (openings[row[0]] == 1 and filled and not any(map(resembles_number, filled)))
        marked[place] = (len(row) > 1 and not any(row[1:])) or bool(misfit and re.match(r"#\s+\D", row[0]))
    return marked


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
