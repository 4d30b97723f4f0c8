"""Named columns that arrive a batch at a time, whatever format they come from."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from losslab.data import EDITION
from losslab.data.tables.cells import normalized
from losslab.errors import LosslabError, suggest

MAX_COLUMNS = 20_000

Row = list[str]
# Cells, and each row's number as a spreadsheet shows it.
Batches = Iterator[tuple[list[pa.Array], np.ndarray]]


@dataclass(frozen=True)
class Table:
    source: str
    names: list[str]
    batches: Callable[[], Batches]
    lengths: Callable[[], Iterable[int]]  # quick counts that add up to about the number of rows
    header: bool = True
    delimiter: str = ""
    nominal: Collection[str] = ()  # columns that the file declares to be categories
    notes: Sequence[str] = ()
    encoding: str = "utf-8"
    typed_numbers: bool = False  # whether the file told numbers from text; see `reading._TYPED`

    def __post_init__(self) -> None:
        check_width(self.source, len(self.names))
        for name, count in Counter(self.names).items():
            if count > 1:
                raise LosslabError(f"{self.source} has {count} columns named '{name}'. Rename all but one.")

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names)}

    @cached_property
    def _folded(self) -> dict[str, str | None]:
        keys = [name.casefold().removeprefix("# ") for name in self.names]
        counts = Counter(keys)
        return {key: name for key, name in zip(keys, self.names, strict=True) if counts[key] == 1}

    def find(self, name: str) -> str | None:
        """The column of this name, or else the only one that differs from it in case or by a comment sign."""
        return name if name in self.places else self._folded.get(name.casefold())

    def column(self, key: str, wanted: str | int) -> str:
        """A column by its name, or else by its index from 0."""
        name, width = normalized(str(wanted)), len(self.names)
        if found := self.find(name):
            return found
        if name.removeprefix("-").isdecimal() and -width <= int(name) < width:
            return self.names[int(name)]
        hint = suggest(name, self.names) if self.header else f"Without a header they are 0 to {width - 1}."
        raise LosslabError(f"{key}: {self.source} has no column '{name}'. {hint}")


def check_width(source: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise LosslabError(f"{source} has {columns:,} columns; the limit is {MAX_COLUMNS:,}.")


def from_frame(frame: Any, edition: int = EDITION, source: str = "the data frame") -> Table:
    table = as_arrow(frame)
    return from_arrow(source, table.schema, table.to_batches, len(table), edition)


def as_arrow(frame: Any) -> pa.Table:
    """pandas, Polars, Arrow, or a dictionary of columns or of one row's values."""
    if isinstance(frame, dict) and all(value is None or np.isscalar(value) for value in frame.values()):
        frame = {name: [value] for name, value in frame.items()}
    try:
        if isinstance(frame, dict):
            return pa.table({str(name): _as_column(values) for name, values in frame.items()})
        if hasattr(frame, "select_dtypes") and frame.columns.is_unique:  # pandas
            mixed = [name for name, kind in frame.dtypes.items() if kind.name in ("object", "category")]
            frame = frame.astype(dict.fromkeys(mixed, "string"))
        return pa.table(frame)
    except (pa.ArrowException, ValueError, TypeError) as error:
        raise LosslabError(f"The data frame cannot be read: {error}") from error


def _as_column(values: Any) -> pa.Array:
    """Numbers that are mixed with text become text, to be typed as a file's cells are."""
    values = list(values.values()) if isinstance(values, dict) else values  # as pandas' to_dict gives them
    try:
        return pa.array(values)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return pa.array([None if value is None else str(value) for value in values])


def from_arrow(source: str, schema: pa.Schema, read: Callable[[], Any], rows: int, edition: int) -> Table:
    """Edition 1 leaves the columns in their stored order and types."""
    names = schema.names
    kept = [i for i, name in enumerate(names) if not name.startswith("__index_level_")]
    if edition > 1:  # pandas stores its index last, where the label is expected
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        kept.sort(key=lambda i: names[i] not in index)

    def batches() -> Batches:
        first = 1
        for batch in read():
            columns = [_plain(column) if edition > 1 else column for column in batch.select(kept).columns]
            yield columns, np.arange(first, first := first + len(batch))

    return Table(source, [normalized(names[i]) for i in kept], batches, lambda: [rows])


def _plain(column: pa.Array) -> pa.Array:
    """Arrow's many types of text as one, and its decimals as floats."""
    if pa.types.is_dictionary(column.type):
        return _plain(column.dictionary).take(column.indices)
    if pa.types.is_duration(column.type):  # in seconds, whatever its unit
        return pc.divide(
            column.cast(pa.duration("us"), safe=False).cast(pa.int64()).cast(pa.float64(), safe=False), 1e6
        )
    if pa.types.is_decimal(column.type):
        return column.cast(pa.string()).cast(pa.float64())  # a direct cast can miss the nearest float
    text = column.type in (pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary())
    return column.cast(pa.string()) if text else column
