"""Where the table is among a file's rows: its first row, and whether that names the columns."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice

from losslab.data import EDITION
from losslab.data.tables.cells import IDENTIFIER, MISSING, normalized, resembles_number
from losslab.data.tables.table import Row, check_width
from losslab.errors import LosslabError

SAMPLE_ROWS, SAMPLE_CELLS = 200, 300_000


@dataclass(frozen=True)
class Layout:
    source: str
    names: list[str]  # of the columns in use; without a header, their indices
    width: int  # fields in a row, with any empty ones at its end
    skip: int  # rows before the first data row
    header: bool = True
    delimiter: str = ""  # of a text file
    notes: Sequence[str] = ()
    edition: int = EDITION


def spaces_hint(delimiter: str) -> str:
    return " Spaces part the cells here, so a text that holds one needs quotes." if delimiter == " " else ""


def find_layout(
    source: str, raw: Iterable[Row], header: bool | str, expected: Collection[str], delimiter: str = ""
) -> Layout:
    """`expected` are names by which a header can be recognised."""
    rows, expected = [], {name.casefold() for name in expected}
    for row in islice(raw, SAMPLE_ROWS):
        check_width(source, len(row))
        rows.append([normalized(cell) for cell in row])
        if sum(map(len, rows)) > SAMPLE_CELLS:
            break
    body = [row for row in rows if any(row) and not _is_comment(row)] or [row for row in rows if any(row)]
    if not body:
        raise LosslabError(f"{source} is empty.")
    ((width, _),) = Counter(len(row) for row in reversed(body)).most_common(1)
    used = max(_length(row) for row in body if len(row) == width)

    first, *later = _table_rows(rows, used, expected) or [rows.index(body[0])]
    if header == "auto":
        header = _is_header([rows[i] for i in (first, *later)], expected)
    if not header:
        sparse = (i for i, row in enumerate(rows[:first]) if len(row) == width and _is_data(row))
        return Layout(source, [str(i) for i in range(used)], width, next(sparse, first), False, delimiter)

    names, notes = rows[first], []
    if len(names) == used - 1 and later and (name := _first_name(names, [rows[i] for i in later], expected)):
        names = [name, *names]
        notes = [f"The header is one name short, so the first column is called '{name}'."]
    if len(names) < used or _length(names) > width:
        raise LosslabError(
            f"{source}: the header in row {first + 1} has {len(names)} fields, but the rows have {width}."
            + spaces_hint(delimiter)
        )
    names = [name or f"unnamed {i}" for i, name in enumerate(names[: max(used, _length(names))])]
    return Layout(source, names, width, first + 1, True, delimiter, notes)


def _first_name(names: Row, rows: Sequence[Row], expected: Collection[str]) -> str | None:
    """A header that is one short leaves out R's row names, or the class. None if it may be the last name."""
    first, last = {row[0] for row in rows}, {row[: len(names) + 1][-1] for row in rows}
    if IDENTIFIER.fullmatch(names[0]) or any(re.fullmatch(r"-?\d*[.,]\d+", cell) for cell in first):
        return None
    if "label" not in names and ("label" in expected or max(10, 2 * len(first)) < len(last)):
        return "label"
    return "unnamed 0" if len(first) == len(rows) else None


def _table_rows(rows: Sequence[Row], used: int, expected: Collection[str]) -> list[int]:
    """The places of the well-filled rows, from the first that is no title and no comment."""
    places = [i for i, row in enumerate(rows) if 2 * sum(map(bool, row)) > used or _length(row) == used]
    while len(places) > 1:
        row, whole = rows[places[0]], _length(rows[places[0]]) >= used
        if whole and not _is_comment(row):
            break
        # A header below makes this row a title. Without one, "# x,y,label" is itself the header.
        if not _is_header([rows[i] for i in places[1:]], expected) and (whole or not _is_comment(row)):
            break
        places.pop(0)
    return places


def _is_data(row: Row) -> bool:
    return sum(map(bool, row)) > 1 and not _is_comment(row)


def _length(row: Row) -> int:
    """Without the empty fields at its end."""
    return max((i + 1 for i, cell in enumerate(row) if cell), default=0)


def _is_comment(row: Row) -> bool:
    return bool(row) and bool(
        re.match(r"#(\s|$)|#.*\s", row[0]) or (row[0].startswith("#") and _length(row) == 1)
    )


def _is_header(rows: Sequence[Row], expected: Collection[str]) -> bool:
    first, *rest = rows
    if any(name.casefold() in expected and not resembles_number(name) for name in first):
        return True
    if len(first) > 2 and first[first[0] == "" :] == [str(i) for i in range(len(first) - (first[0] == ""))]:
        return True  # pandas numbers the columns that have no names
    if not rest:
        return not any(map(resembles_number, first))
    above_numbers, reappearing, new = [], 0, 0
    for i, name in enumerate(first):
        cells = [row[i] for row in rest if i < len(row) and row[i] not in MISSING]
        if name in MISSING or not cells:
            continue
        if 2 * sum(map(resembles_number, cells)) > len(cells):
            above_numbers.append(name)
        else:  # a column's name is not among its few categories
            reappearing += name in cells
            new += name not in cells and 2 * len(set(cells)) <= len(cells)
    numbers = [name for name in above_numbers if resembles_number(name)]
    if len(numbers) == len(above_numbers):
        return new > reappearing or not (numbers or reappearing)
    # Words above numbers are names, or a slip in the first data row. Years and wavelengths come in order.
    ordered = sorted(set(numbers), key=lambda number: (len(number), number))
    return 2 * len(numbers) < len(above_numbers) or (numbers in (ordered, ordered[::-1]) and not reappearing)
