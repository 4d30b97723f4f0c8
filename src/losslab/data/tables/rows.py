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

from losslab.data.tables.cells import NO_NUMBER, resembles_number
from losslab.data.tables.dialect import Dialect
from losslab.data.tables.layout import Layout, spaces_hint
from losslab.data.tables.table import Batches, Row, Table
from losslab.data.tables.text import Text
from losslab.errors import LosslabError

# A number, a colour or a spreadsheet's error.
_VALUE = re.compile(r"#(\d+\b|[0-9a-fA-F]{6}\b|N/A|[A-Z/0]+[!?])")

Numbered = Iterator[tuple[pa.RecordBatch, np.ndarray]]


def from_rows(
    layout: Layout,
    rows: Callable[[], Iterable[Row]],
    lengths: Callable[[], Iterable[int]],
    blank_rows: bool = False,
    csv_file: Text | None = None,
) -> Table:
    """With `blank_rows`, a row of empty cells counts as a row. If the rows are those of a plain `csv_file`,
    Arrow reads that instead, four times as fast."""

    @cache
    def with_cells() -> list[int]:
        """The rows that are no empty lines. In a batch, those look like rows of empty cells."""
        found = [number for number, row in enumerate(rows(), 1) if row]
        return found if layout.width > 1 else list(range(max(found, default=0) + 1))

    def batches() -> Batches:
        for batch, numbers in _by_arrow(csv_file, layout) if csv_file else _by_python(rows(), layout):
            if any(column.null_count < len(batch) for column in batch.columns[len(layout.names) :]):
                raise LosslabError(
                    f"{layout.source}: a row up to {numbers[-1]} has values beyond the last column."
                )
            if layout.delimiter:
                _refuse_stray_quotes(batch, numbers, layout)
            blank = _blank(batch)
            if blank_rows and blank.any():
                blank &= ~np.isin(numbers, with_cells())
            keep = ~(blank | _comments(batch, layout.edition))
            yield (batch if keep.all() else batch.filter(keep)).columns, numbers[keep]

    delimiter = layout.delimiter.strip(" ")
    return Table(layout.source, layout.names, batches, lengths, layout.header, delimiter, notes=layout.notes)


def _by_python(rows: Iterable[Row], layout: Layout) -> Numbered:
    def whole_rows() -> Iterator[tuple[int, Row]]:
        for number, row in islice(enumerate(rows, 1), layout.skip, None):
            if len(row) in (0, layout.width):
                yield number, row or [""] * layout.width
            else:
                _require_comment(layout, number, layout.delimiter.join(row), len(row))

    numbered = whole_rows()
    while chunk := dict(islice(numbered, max(100, 200_000 // layout.width))):
        cells = pa.array(chunk.values(), pa.list_(pa.string())).values
        cells, places = pc.if_else(pc.equal(cells, ""), None, cells), np.arange(0, len(cells), layout.width)
        columns = {str(i): cells.take(places + i) for i in range(layout.width)}
        yield pa.record_batch(columns), np.array(list(chunk))


def _by_arrow(text: Text, layout: Layout) -> Numbered:
    above: Any = Dialect(layout.delimiter).rows(text.lines())
    list(islice(above, layout.skip))
    lines = above.line_num  # which Arrow counts in their place: a title or a name may hold line breaks
    if next(above, None) is None:
        return
    ragged: dict[int, Any] = {}

    def set_aside(row: Any) -> str:
        ragged[row.number - lines + layout.skip] = row
        return "skip"

    fields = [str(i) for i in range(layout.width)]
    reading = pyarrow.csv.ReadOptions(
        use_threads=False,  # only then does Arrow count rows
        block_size=max(1 << 22, layout.width << 12),
        skip_rows=lines,
        column_names=fields,
        encoding=text.encoding,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=layout.delimiter,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=set_aside,
    )
    converting = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(fields, pa.string()), null_values=[""], strings_can_be_null=True
    )
    first = layout.skip + 1
    with text.open() as file:
        for batch in chain(pyarrow.csv.open_csv(file, reading, parsing, converting), [None]):
            for number, row in ragged.items():
                _require_comment(layout, number, row.text, row.actual_columns)
            if batch:
                numbers = np.setdiff1d(np.arange(first, first + len(batch) + len(ragged)), list(ragged), True)
                first = numbers[len(batch) - 1] + 1
                yield batch, numbers[: len(batch)]


def _require_comment(layout: Layout, number: int, text: str, fields: int) -> None:
    """Only comments and empty rows may have another width. In edition 1, any # opens a comment."""
    text = text.replace(layout.delimiter, " ").strip() if layout.delimiter else text
    if text.startswith("#") and layout.edition > 1 and "\n" in text:
        raise LosslabError(f"{layout.source}, row {number}: a quote in this comment takes in the next rows.")
    if text and (not text.startswith("#") or (layout.edition > 1 and _VALUE.match(text))):
        raise LosslabError(
            f"{layout.source}, row {number}: {fields} fields, where the other rows have {layout.width}."
            + spaces_hint(layout.delimiter)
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
    rows = [[(cell or "").rstrip() for cell in row.values()] for row in batch.filter(marked).to_pylist()]
    openings = Counter(row[0] for row in rows)
    for place, row in zip(np.flatnonzero(marked), rows, strict=True):
        filled = [cell.strip() for cell in compress(row, numeric) if cell.strip() not in NO_NUMBER]
        misfit = edition == 1 or (openings[row[0]] == 1 and filled and not any(map(resembles_number, filled)))
        alone = len(row) > 1 and not any(row[1:]) and (edition == 1 or not _VALUE.fullmatch(row[0]))
        marked[place] = alone or bool(misfit and re.match(r"#\s+\D", row[0]))
    return marked
