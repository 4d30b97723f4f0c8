"""A table's rows of text as batches of columns, without its comments and blank rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, reduce
from itertools import chain, compress, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from losslab.data import EDITION
from losslab.data.tables.cells import NO_NUMBER, resembles_number
from losslab.data.tables.dialect import Row
from losslab.data.tables.layout import SPACES, Layout
from losslab.data.tables.table import Batches, Table
from losslab.data.tables.text import Text
from losslab.errors import LosslabError

Numbered = Iterator[tuple[pa.RecordBatch, np.ndarray]]


def from_rows(
    layout: Layout,
    rows: Callable[[], Iterable[Row]],
    lengths: Callable[[], Iterable[int]],
    blank_rows: bool,
    edition: int = EDITION,
    text: Text | None = None,
) -> Table:
    """With `blank_rows`, a row of empty cells counts as a row. Arrow reads the `text` of a usual CSV file."""

    @cache
    def with_cells() -> list[int]:
        """The rows that are no empty lines. In a batch, those look like rows of empty cells."""
        found = [number for number, row in enumerate(rows(), 1) if row]
        return found if layout.width > 1 else list(range(max(found, default=0) + 1))

    def batches() -> Batches:
        for batch, numbers in _parsed(text, layout) if text else _gathered(rows(), layout):
            if any(column.null_count < len(batch) for column in batch.columns[len(layout.names) :]):
                raise LosslabError(
                    f"{layout.source}: a row up to {numbers[-1]} has values beyond the last column."
                )
            if layout.delimiter:
                _refuse_stray_quotes(batch, numbers, layout)
            blank = _blank(batch)
            if blank_rows and blank.any():
                blank &= ~np.isin(numbers, with_cells())
            keep = ~(blank | _comments(batch, edition))
            yield (batch if keep.all() else batch.filter(keep)).columns, numbers[keep]

    delimiter = layout.delimiter.strip(" ")
    return Table(layout.source, layout.names, batches, lengths, layout.header, delimiter, notes=layout.notes)


def _gathered(rows: Iterable[Row], layout: Layout) -> Numbered:
    numbered = ((number, row or [""] * layout.width) for number, row in enumerate(rows, 1))
    fitting = (
        (number, row)
        for number, row in islice(numbered, layout.skip, None)
        if len(row) == layout.width or _refuse_unless_empty(layout, number, "".join(row), len(row))
    )
    while chunk := dict(islice(fitting, max(100, 200_000 // layout.width))):
        cells = pa.array(chunk.values(), pa.list_(pa.string())).values
        cells, places = pc.if_else(pc.equal(cells, ""), None, cells), np.arange(0, len(cells), layout.width)
        columns = {str(i): cells.take(places + i) for i in range(layout.width)}
        yield pa.record_batch(columns), np.array(list(chunk))


def _parsed(text: Text, layout: Layout) -> Numbered:
    """Several times as fast."""
    delimiter = layout.delimiter
    odd: dict[int, Any] = {}  # the rows of another width
    fields = [str(i) for i in range(layout.width)]
    reading = pyarrow.csv.ReadOptions(
        use_threads=False,  # only then does Arrow count rows
        block_size=max(1 << 22, layout.width << 12),
        skip_rows_after_names=layout.skip,
        column_names=fields,
        encoding=text.encoding,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=lambda row: odd.update({row.number: row}) or "skip",
    )
    converting = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(fields, pa.string()), null_values=[""], strings_can_be_null=True
    )
    first = layout.skip + 1
    with text.open() as file:
        for batch in chain(pyarrow.csv.open_csv(file, reading, parsing, converting), [None]):
            for row in odd.values():
                _refuse_unless_empty(layout, row.number, row.text.replace(delimiter, ""), row.actual_columns)
            if batch:
                numbers = np.setdiff1d(np.arange(first, first + len(batch) + len(odd)), list(odd), True)
                first = numbers[len(batch) - 1] + 1
                yield batch, numbers[: len(batch)]


def _refuse_unless_empty(layout: Layout, number: int, text: str, fields: int) -> Any:
    if text.strip() and not text.lstrip().startswith("#"):
        raise LosslabError(
            f"{layout.source}, row {number}: {fields} fields, where the other rows have {layout.width}."
            + SPACES * (layout.delimiter == " ")
        )


def _refuse_stray_quotes(batch: pa.RecordBatch, numbers: np.ndarray, layout: Layout) -> None:
    """A lone quote opens a cell that swallows the following rows."""
    for name, column in zip(layout.names, batch.columns, strict=False):
        if not any(end in bytes(column.buffers()[2] or b"") for end in (b"\n", b"\r")):
            continue
        for row, text in zip(numbers, column.to_pylist(), strict=False):
            marks = [line.count(layout.delimiter) for line in (text or "").splitlines()]
            whole_rows = len(marks) > 2 and set(marks[1:-1]) == {layout.width - 1}
            whole_rows |= len(marks) > 1 and layout.delimiter == " "
            if whole_rows or (len(marks) == 2 and sum(marks) == layout.width - 1 > 2):
                raise LosslabError(
                    f"{layout.source}, row {row}, column '{name}': a quote opens here and takes in the next "
                    "rows. Close or remove it."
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
