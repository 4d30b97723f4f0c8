"""Opening a table's file, in whichever format it is."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from losslab.data import EDITION
from losslab.data.tables import arff, json_lines, workbooks
from losslab.data.tables.dialect import Dialect
from losslab.data.tables.layout import find_layout
from losslab.data.tables.other_formats import refuse_other_formats
from losslab.data.tables.rows import from_rows
from losslab.data.tables.table import Row, Table, from_arrow
from losslab.data.tables.text import Text, explained
from losslab.errors import LosslabError


@dataclass(frozen=True)
class TableFile:
    """A file, and how to read it."""

    path: Path
    encoding: str = "utf-8"
    header: bool | str = "auto"
    sheet: str | int | None = None
    usual_sheet: str | int | None = None  # is taken if the workbook has it, and no `sheet` is named
    expected: Collection[str] = ()  # names by which a header can be recognised
    blank_rows: bool = False  # whether a row of empty cells counts as a row
    edition: int = EDITION  # of the rules for delimiters, quotes, comments and Parquet's types

    def open(self) -> Table:
        text = Text(self.path, self.encoding)
        with explained(self.path, self.encoding):
            with text.open() as file:
                head = file.read(1 << 16)
            refuse_other_formats(self.path, head, self.encoding)
            if head.startswith(workbooks.SIGNATURES):
                return self._workbook()
            if self.sheet is not None:
                raise LosslabError(f"data.sheet is for workbooks, and {self.path} is none.")
            if head.startswith(b"PAR1"):
                return self._parquet()
            start = head.decode(self.encoding, "ignore").lstrip("\ufeff \t\r\n")
            if re.match(r'\{\s*"', start) or ".jsonl" in self.path.suffixes:
                return json_lines.read(text)
            if re.search(r"(?im)^\s*@relation\s", start):
                return arff.read(text)
            return self._delimited(text)

    def open_as_edition_1(self) -> Table:
        """Which knew two formats, and told them apart by the suffix."""
        with explained(self.path, self.encoding):
            parquet = self.path.suffix.lower() in (".parquet", ".pq")
            return self._parquet() if parquet else self._delimited(Text(self.path, self.encoding))

    def _parquet(self) -> Table:
        from pyarrow.parquet import ParquetFile

        file = ParquetFile(self.path)
        read = partial(file.iter_batches, min(65_536, 20_000_000 // max(1, file.metadata.num_columns)))
        return from_arrow(str(self.path), file.schema_arrow, read, file.metadata.num_rows, self.edition)

    def _delimited(self, text: Text) -> Table:
        dialect = Dialect.of(text.lines(), self.expected, self.edition)

        def rows() -> Iterator[Row]:
            return dialect.rows(text.lines())

        layout = find_layout(str(self.path), rows(), self.header, self.expected, dialect.delimiter)
        plain = not dialect.single_quotes and not dialect.aligned
        layout = replace(layout, edition=self.edition)
        table = from_rows(layout, rows, text.lengths, self.blank_rows, text if plain else None)
        return replace(table, encoding=self.encoding)

    def _workbook(self) -> Table:
        sheet = workbooks.Sheet.of(self.path, self.sheet, self.usual_sheet)
        layout = find_layout(sheet.title, sheet.rows(), self.header, self.expected)
        table = from_rows(layout, sheet.rows, lambda: [sheet.cells.height], self.blank_rows)
        notes = [] if sheet.title == str(self.path) else [f"Table: {sheet.title}."]
        return replace(table, notes=[*notes, *table.notes], typed_numbers=True)
