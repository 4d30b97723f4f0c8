"""A spreadsheet's cells, as the rows of text that a CSV file would have."""

import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    MergedCellsNotSupported,
    SheetVisibleEnum,
)

from losslab.data.tables.table import Row
from losslab.errors import LosslabError, listed, suggest

SIGNATURES = (b"PK\3\4", b"\xd0\xcf\x11\xe0")  # how new and old workbooks start
MAX_BYTES = 2_000_000_000  # when unpacked, since a sheet is read whole


@dataclass(frozen=True)
class Sheet:
    title: str  # for messages
    cells: CalamineSheet
    merged: list[tuple[tuple[int, int], tuple[int, int]]]  # the corners of each range

    @classmethod
    def of(cls, path: Path, wanted: str | int | None, usual: str | int | None) -> "Sheet":
        """By name or index: the `wanted` one, else the `usual` one if it is there, else the first table."""
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_BYTES:
                    raise LosslabError(f"{path} unpacks to over {MAX_BYTES:,} bytes. Save it as CSV.")
        try:
            with path.open("rb") as file:
                book = CalamineWorkbook.from_filelike(file)
            names = {str(i): name for i, name in enumerate(book.sheet_names)}
            names |= {name: name for name in book.sheet_names}
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            if wanted is not None and str(wanted) not in names:
                raise LosslabError(
                    f"data.sheet: {path} has no sheet '{wanted}'. {suggest(str(wanted), shown)}"
                )
            named = names.get(str(usual if wanted is None else wanted))
            for name in [named] if named else shown:
                cells, merged = _loaded(book, name)
                if cells.width > (not named and len(shown) > 1):  # one column among other sheets is a note
                    others = f", sheet '{name}' (data.sheet chooses among {listed(shown, 10)})"
                    return cls(f"{path}{others * (len(shown) > 1)}", cells, merged)
        except CalamineError as error:
            raise LosslabError(f"{path} cannot be read as a workbook: {error}") from error
        raise LosslabError(f"{path}: {f'sheet {named} is empty' if named else 'no sheet holds a table'}.")

    def rows(self) -> Iterator[Row]:
        """A cell that is merged over several rows counts for each of them."""
        first, height = (self.cells.start or (0, 0))[1], self.cells.total_height + 1
        repeated: dict[int, list[int]] = {}
        for (top, left), (bottom, right) in self.merged:
            for row in range(top + 1, min(bottom, height) + 1) if left == right else ():
                repeated.setdefault(row, []).append(left - first)
        above: Row = []
        read: Iterator[Any] = self.cells.iter_rows(preserve_errors=True)
        for number, cells in enumerate(read):
            row_cells = [repr(c).removesuffix(".0") if type(c) is float else _spelled(c) for c in cells]
            for column in repeated.get(number, ()):
                if 0 <= column < len(above):
                    row_cells[column] = above[column]
            yield (above := row_cells)


def _loaded(book: CalamineWorkbook, name: str) -> tuple[CalamineSheet, Any]:
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # in .ods files
        return book.get_sheet_by_name(name, load_merged_cells=False), []


def _spelled(cell: Any) -> str:
    """A space sets the text 1.234 apart from the number. Errors, such as #DIV/0!, have a `value`."""
    text = str(getattr(cell, "value", cell))
    return f" {text}" if "." in text and text.replace(".", "").lstrip("-").isdecimal() else text
