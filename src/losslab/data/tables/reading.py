"""Reading a table's columns as numbers or as text, in one pass. Numbers never silently become text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from losslab import interrupts
from losslab.data.columns import Cells, Texts
from losslab.data.dataset import check_size
from losslab.data.tables.cells import (
    MISSING,
    NO_NUMBER,
    category,
    decimal_votes,
    normalized,
    parse_numbers,
    resembles_number,
)
from losslab.data.tables.table import Table
from losslab.errors import LosslabError

TOO_LARGE = "Use fewer rows, or drop columns with data.drop."

Kind = Literal["number", "text", "label", "either"]


@dataclass(frozen=True)
class Contents:
    """The columns that were read."""

    cells: dict[str, Cells]
    rows: np.ndarray  # each row's number in the source
    spellings: dict[str, str]  # of each label, as it first appears
    decimal: str  # the mark that was used; "auto" if no number had one


def read_columns(table: Table, kinds: Mapping[str, Kind], decimal: str, usual: str = "auto") -> Contents:
    """`usual` is the decimal mark for a file that does not show its own."""
    place = {name: index for index, name in enumerate(table.names)}
    readers = [_Reader(table.source, name, kind) for name, kind in kinds.items()]
    numbers: list[np.ndarray] = []
    for batch, rows in table.batches():
        interrupts.check()
        if not len(rows):
            continue
        columns = [batch.column(place[reader.name]) for reader in readers]
        if decimal == "auto":
            numeric = [c for r, c in zip(readers, columns, strict=True) if r.kind in ("number", "either")]
            decimal = _decimal_mark(table, [c for c in numeric if c.type == pa.string()], usual)
        numbers.append(rows)
        check_size(sum(map(len, numbers)), len(readers), TOO_LARGE)
        for reader, column in zip(readers, columns, strict=True):
            reader.add(column, rows, "point" if decimal == "auto" else decimal)
    if not numbers:
        raise LosslabError(f"{table.source} has no data rows.")
    all_rows = np.concatenate(numbers)
    cells = {reader.name: reader.finish(all_rows) for reader in readers}
    spellings = next((reader.spellings for reader in readers if reader.kind == "label"), {})
    return Contents(cells, all_rows, spellings, decimal)


def _decimal_mark(table: Table, columns: list[pa.Array], usual: str) -> str:
    """Stays "auto" while no number has had a mark."""
    cells = pa.concat_arrays([pa.array([], pa.string()), *columns])
    marked = _matching(cells, r"^\W*\d*[.,]\d[\d.,eE+-]*\W*$")
    votes = decimal_votes(marked[:: 1 + len(marked) // 20_000])
    if votes["point"] != votes["comma"]:
        return max(votes, key=votes.__getitem__)
    # What is left reads both ways, as 1,234 and 1.234 do. The second is a plain decimal between
    # commas, and elsewhere too unless it stands among whole numbers or between semicolons.
    doubtful = _matching(marked, r"^\W*\d+,\d+\W*$").to_pylist()
    for column in columns if table.delimiter not in (",", None) else []:
        if table.delimiter == ";" or usual == "comma" or len(_matching(column, r"^\W*\d+\W*$")):
            doubtful += _matching(column, r"^\W*\d+\.\d+\W*$")[:1].to_pylist()
    if doubtful and usual == "auto":
        raise LosslabError(
            f"{table.source}: '{doubtful[0]}' could hold a decimal mark or a thousands separator. "
            "Name the decimal mark with data.decimal=point or data.decimal=comma."
        )
    return usual if doubtful else "point" if len(marked) else "auto"


def _matching(cells: pa.Array, pattern: str) -> pa.Array:
    return cells.filter(pc.match_substring_regex(cells, pattern))


def _mostly_numbers(texts: list[str], counts: np.ndarray) -> bool:
    """By cells, or by different texts, since one word such as "unknown" can fill most of the cells."""
    filled = np.array([text not in NO_NUMBER for text in texts], bool)
    numbers = np.array([resembles_number(text) for text in texts], bool)
    return 2 * counts[numbers].sum() >= counts[filled].sum() > 0 or 2 * numbers.sum() > filled.sum()


@dataclass
class _Reader:
    source: str
    name: str
    kind: Kind
    numbers: list[pa.Array] = field(default_factory=list)
    texts: list[pa.Array] = field(default_factory=list)
    spellings: dict[str, str] = field(default_factory=dict)
    decimal: str = "point"

    def add(self, column: pa.Array, rows: np.ndarray, decimal: str) -> None:
        if pa.types.is_dictionary(column.type):
            column = column.dictionary_decode()
        if self.kind in ("number", "either") and not self.texts:
            typed = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
            if typed:
                numbers = column.cast(pa.float64(), safe=False)
                bad = pc.is_inf(numbers)
            else:
                numbers, bad = parse_numbers(self._text(column), decimal)
            if not pc.any(bad).as_py():
                self.numbers.append(numbers)
                return
            if typed or self.kind == "number" or any(part.null_count < len(part) for part in self.numbers):
                first = pc.index(bad, True).as_py()
                raise self._not_a_number(rows[first], str(column[first]))
            self.texts = [pa.nulls(len(part), pa.string()).dictionary_encode() for part in self.numbers]
            self.numbers, self.decimal = [], decimal
        self.texts.append(self._text(column).dictionary_encode())

    def finish(self, rows: np.ndarray) -> Cells:
        if not self.texts:
            numbers, self.numbers = pa.chunked_array(self.numbers).to_numpy(), []
            pa.default_memory_pool().release_unused()
            return numbers
        coded = pa.chunked_array(self.texts).combine_chunks()
        codes = coded.indices.fill_null(-1).to_numpy()
        raw = [normalized(text) for text in coded.dictionary.to_pylist()]
        numeric = _mostly_numbers(raw, np.bincount(codes + 1, minlength=len(raw) + 1)[1:])
        if numeric and self.kind == "either":
            first = pc.index(parse_numbers(coded.dictionary_decode(), self.decimal)[1], True).as_py()
            raise self._not_a_number(rows[first], raw[codes[first]])
        blanks = set(NO_NUMBER if numeric else MISSING)
        if any(re.fullmatch("[A-Z]{2}", text) for text in set(raw) - {"NA", "NO"}):
            blanks.remove("NA")  # beside EU and AS, it is North America
        keys = [None if text in blanks else category(text) for text in raw]
        self.spellings = {
            key: text for key, text in reversed(list(zip(keys, raw, strict=True))) if key is not None
        }
        values = sorted(self.spellings)
        return Texts(Texts(codes, keys).indices_in(values), values)  # type: ignore[arg-type]

    def _text(self, column: pa.Array) -> pa.Array:
        try:
            return column.cast(pa.string())
        except pa.ArrowException as error:
            raise LosslabError(
                f"{self.source}: column '{self.name}' holds {column.type}. Leave it out with data.drop."
            ) from error

    def _not_a_number(self, row: int, text: str) -> LosslabError:
        remedy = f", or name the column in data.categorical=[{self.name}] or data.drop=[{self.name}]"
        return LosslabError(
            f"{self.source}, row {row}, column '{self.name}': '{text[:60]}' is not a number, "
            f"in a column of numbers. Correct or empty the cell{remedy if self.kind == 'either' else ''}."
        )
