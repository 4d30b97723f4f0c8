"""Reading a table's columns as numbers or as text. Numbers never silently become text."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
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
    are_bands,
    category,
    decimal_votes,
    normalized,
    parse_numbers,
    resembles_number,
)
from losslab.data.tables.table import Batches, Table
from losslab.data.tables.text import explained
from losslab.errors import LosslabError

TOO_LARGE = "Use fewer rows, or drop columns with data.drop."
UNCOUNTED = 10_000_000  # values
# A workbook's numbers have a point whatever its texts' decimal mark. Its text cells never match, as
# `workbooks` puts a space before any that would.
_TYPED = r"^(-?\d+)\.(\d+(?:e.*)?)$"

Kind = Literal["number", "text", "label", "verbatim", "either"]


@dataclass
class Contents:
    """The columns that were read."""

    rows: np.ndarray  # each row's number in the source
    decimal: str  # the mark that was used; "auto" if no number had one
    cells: dict[str, Cells] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)  # what is wrong with a column
    strays: list[int] = field(default_factory=list)  # the rows, as indices, that those faults name


def read_columns(
    table: Table,
    kinds: Mapping[str, Kind],
    decimal: str,
    usual: str = "auto",
    known_text: Collection[str] = (),
) -> Contents:
    """`usual` is the decimal mark for a file that does not show its own. The `known_text` columns are known
    to hold text."""
    kinds = {
        name: "text" if kind == "either" and name in table.nominal else kind for name, kind in kinds.items()
    }
    numeric = [name for name, kind in kinds.items() if kind in ("number", "either")]
    texts = {*known_text, *kinds.keys() - numeric}
    parts: dict[str, list[pa.Array]] = {name: [] for name in kinds}
    numbers, faults, mark, reread = [], {}, decimal, False
    with explained(table.source, table.encoding):
        for batch, rows in _within_limits(table, len(kinds)):
            numbers.append(rows)
            columns = {name: batch[table.places[name]] for name in kinds}
            if mark == "auto":
                mark = _decimal_mark(
                    table, [columns[n] for n in numeric if columns[n].type == pa.string()], usual
                )
            for name, column in columns.items():
                if pa.types.is_nested(column.type):
                    faults[name] = f"column '{name}' holds {column.type}, and not single values."
                elif name not in texts and (read := _numbers(table, column, mark)) is not None:
                    parts[name].append(read)
                else:
                    reread |= name not in texts and bool(parts[name])
                    texts.add(name)
                    parts[name].append(column.cast(pa.string()).dictionary_encode())
    if not numbers:
        raise LosslabError(f"{table.source} has no data rows.")
    if reread:  # the earlier cells of a column that turned out to hold text are needed as they were written
        return read_columns(table, kinds, mark, usual, texts)

    contents = Contents(np.concatenate(numbers), mark, faults=faults)
    for name in [name for name in kinds if name not in faults]:
        whole = pa.chunked_array(parts.pop(name))
        found = (
            _texts(name, kinds[name], whole.combine_chunks(), contents) if name in texts else whole.to_numpy()
        )
        contents.cells[name] = found
        pa.default_memory_pool().release_unused()
    return contents


def _within_limits(table: Table, columns: int) -> Batches:
    """The batches that have rows. Once a table proves large, all its rows are counted before it goes on."""
    values, counted = 0, False
    for index, (batch, rows) in enumerate(table.batches()):
        interrupts.check()
        values += len(rows) * columns
        if not counted and (values > UNCOUNTED or index > 20):  # the batches may hold only blank rows
            counted = True
            for length in accumulate(table.lengths()):
                check_size(length, columns, TOO_LARGE)
        if len(rows):
            yield batch, rows


def _numbers(table: Table, column: pa.Array, mark: str) -> pa.Array | None:
    if table.typed_numbers and mark == "comma":
        column = pc.replace_substring_regex(column, _TYPED, r"\1,\2")
    numbers, bad = parse_numbers(column, mark)
    return None if pc.any(bad).as_py() else numbers


def _texts(name: str, kind: Kind, coded: pa.DictionaryArray, contents: Contents) -> Texts:
    codes, raw = coded.indices.fill_null(-1).to_numpy(), coded.dictionary.to_pylist()
    if kind == "verbatim":
        return Texts(codes, raw)
    raw, counts = list(map(normalized, raw)), np.bincount(codes + 1, minlength=len(raw) + 1)[1:]
    numeric = _mostly_numbers(raw, counts)
    if kind == "number" or (kind == "either" and numeric and not are_bands(raw, counts)):
        first = pc.index(parse_numbers(coded, contents.decimal)[1], True).as_py()
        contents.strays.append(first)
        contents.faults[name] = (
            f"row {contents.rows[first]}, column '{name}': '{raw[codes[first]][:60]}' is not a number, "
            "in a column of numbers."
        )
    blanks = set(NO_NUMBER if numeric else MISSING)
    if any(re.fullmatch("[A-Z]{2}", text) for text in set(raw) - {"NA", "NO"}):
        blanks.remove("NA")  # beside EU and AS, it is North America
    keys = [None if text in blanks else category(text) for text in raw]
    spellings = {key: text for key, text in zip(keys[::-1], raw[::-1], strict=True) if key is not None}
    values = sorted(spellings)
    return Texts(Texts(codes, keys).indices_in(values), values, spellings)  # type: ignore[arg-type]


def _decimal_mark(table: Table, columns: list[pa.Array], usual: str) -> str:
    """Stays "auto" while no number has had a mark."""
    cells = pa.concat_arrays([pa.array([], pa.string()), *columns])
    if table.typed_numbers:
        cells = cells.filter(pc.invert(pc.match_substring_regex(cells, _TYPED)))
    for part in (cells[:: 1 + len(cells) // 10_000], cells):  # a sample settles most files
        marked = _matching(part, r"^\W*\d*[.,]\d[\d.,eE+-]*\W*$")
        votes = decimal_votes(marked[:: 1 + len(marked) // 20_000])
        if votes["point"] != votes["comma"]:
            return max(votes, key=votes.__getitem__)
    # What is left reads both ways, as 1,234 and 1.234 do. The second is a plain decimal between
    # commas, and elsewhere too unless it stands among whole numbers or between semicolons.
    doubtful = _matching(marked, r"^\W*\d+,\d+\W*$").to_pylist()
    for column in columns if table.delimiter not in (",", "") else []:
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
