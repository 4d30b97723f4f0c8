"""Opening a table's file, in whichever format it is."""

import json
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from losslab.data import EDITION
from losslab.data.dataset import check_size
from losslab.data.tables.cells import normalized
from losslab.data.tables.layout import Layout, find_layout
from losslab.data.tables.other_formats import refuse_other_formats
from losslab.data.tables.rows import cleaned, gathered, parsed
from losslab.data.tables.table import Batches, Table, check_width, from_arrow, from_frame
from losslab.data.tables.text import Dialect, Row, Text, explained
from losslab.errors import LosslabError, listed, look_up

MAX_WORKBOOK = 2_000_000_000  # bytes when unpacked, since a sheet is read whole
_ATTRIBUTE = re.compile(r"""(?i)\s*@attribute\s+(?:'((?:\\.|[^'])*)'|"([^"]*)"|([^\s{]+))\s*(\{)?""")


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
    edition: int = EDITION  # the first knows no single quotes

    def open(self) -> Table:
        text = Text(self.path, self.encoding)
        with explained(self.path, self.encoding):
            with text.open() as file:
                head = file.read(1 << 16)
            refuse_other_formats(self.path, head, self.encoding)
            if head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
                return self._workbook()
            if self.sheet is not None:
                raise LosslabError(f"data.sheet is for workbooks, and {self.path} is none.")
            if head.startswith(b"PAR1"):
                return self._parquet()
            start = head.decode(self.encoding, "ignore").lstrip("\ufeff \t\r\n")
            if re.match(r'\{\s*"', start) or ".jsonl" in self.path.suffixes:
                return self._json_lines(text)
            if re.search(r"(?im)^\s*@relation\s", start):
                return self._arff(text)
            return self._delimited(text)

    def _parquet(self) -> Table:
        from pyarrow.parquet import ParquetFile

        file = ParquetFile(self.path)
        rows = min(65_536, 20_000_000 // max(1, file.metadata.num_columns))
        return from_arrow(
            str(self.path),
            file.schema_arrow,
            lambda: file.iter_batches(rows),
            file.metadata.num_rows,
            self.edition,
        )

    def _delimited(self, text: Text) -> Table:
        dialect = Dialect.of(text.lines(), self.expected, single=self.edition > 1)
        layout = find_layout(str(self.path), dialect.rows(text.lines()), self.header, self.expected)
        usual = dialect == Dialect(dialect.delimiter)
        return self._table(
            layout, lambda: dialect.rows(text.lines()), text.lengths, dialect.delimiter * usual
        )

    def _arff(self, text: Text) -> Table:
        """Weka's format declares the columns, and then has rows much as a CSV file does."""
        lines, names, nominal = enumerate(text.lines(), 1), [], set()
        for skip, line in lines:  # noqa: B007
            if match := _ATTRIBUTE.match(line):
                names.append(normalized(re.sub(r"\\(.)", r"\1", match[1] or match[2] or match[3] or "")))
                nominal |= {names[-1]} if match[4] else set()
                check_width(str(self.path), len(names))
            elif line.strip().lower().startswith("@data"):
                break

        def body() -> Iterator[str]:
            for line in islice(text.lines(), skip, None):
                line = re.sub(r"""^\s*%.*|%[^'"]*$""", "", line) if "%" in line else line
                if line.startswith("{"):
                    raise LosslabError(
                        f"{self.path} is sparse ARFF. Weka's SparseToNonSparse filter converts it."
                    )
                yield line.strip().replace("\t", " ") + "\n"

        start = "".join(islice(filter(str.strip, body()), 200))
        quote = next(iter(re.findall(r"""(?:^|[\s,])(['"])""", start)), "'")
        dialect = Dialect("," if "," in start else " ", quote, escape="\\")
        layout = Layout(str(self.path), names, max(1, len(names)), skip)
        table = self._table(layout, lambda: chain([[]] * skip, dialect.rows(body())), text.lengths)
        return replace(table, nominal=nominal)

    def _json_lines(self, text: Text) -> Table:
        """Numbers are kept as text, so that a column which mixes the two is typed as in any other file."""
        decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).raw_decode
        lines, length = filter(None, map(str.strip, text.lines())), sum(text.lengths())
        parts, orders, keys = [], Counter[tuple[str, ...]](), set[str]()
        while chunk := list(islice(lines, 1000)):
            records = []
            try:
                for line in chunk:
                    record, end = decode(line)
                    if end < len(line) or not isinstance(record, dict):
                        raise ValueError(line)
                    records.append(record)
            except ValueError as error:
                raise LosslabError(
                    f"{self.path}, row {orders.total() + len(records) + 1}: JSON Lines needs one object "
                    'in each line. pandas writes that with to_json(orient="records", lines=True).'
                ) from error
            orders.update(found := Counter(map(tuple, records)))
            keys.update(*found)
            check_width(str(self.path), len(keys))
            check_size(length, len(keys), "Use fewer rows.")
            parts.append(pa.Table.from_struct_array(pa.array(records)))
        usual = max(orders, key=orders.__getitem__, default=())  # whose last key is the default label
        table = pa.concat_tables(parts or [pa.table({})], promote_options="default")
        table = table.select([*sorted(keys.difference(usual)), *usual])
        return from_frame(table.combine_chunks(), source=str(self.path))

    def _workbook(self) -> Table:
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

        if zipfile.is_zipfile(self.path):
            with zipfile.ZipFile(self.path) as archive:
                if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK:
                    raise LosslabError(f"{self.path} unpacks to over {MAX_WORKBOOK:,} bytes. Save it as CSV.")
        try:
            with self.path.open("rb") as file:
                book = CalamineWorkbook.from_filelike(file)
            names = {str(i): name for i, name in enumerate(book.sheet_names)} | {
                n: n for n in book.sheet_names
            }
            shown = [
                sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible
            ]
            if self.sheet is not None:
                wanted = [
                    names.get(str(self.sheet)) or look_up({n: n for n in shown}, str(self.sheet), "sheet")
                ]
            else:
                wanted = [name for name in [names.get(str(self.usual_sheet)), *shown] if name]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in wanted)
            # A sheet of one column is a note, unless it is all that there is.
            sheet = next((s for s in sheets if s.width > (len(wanted) > 1)), None)
        except CalamineError as error:
            raise LosslabError(f"{self.path} cannot be read as a workbook: {error}") from error
        if sheet is None:
            raise LosslabError(f"{self.path}: no sheet holds a table.")
        others = f", sheet '{sheet.name}' (data.sheet chooses among {listed(shown, 10)})" * (len(shown) > 1)

        def rows() -> Iterator[Row]:
            return map(_spelled, sheet.iter_rows(preserve_errors=True))

        layout = find_layout(f"{self.path}{others}", rows(), self.header, self.expected)
        table = self._table(layout, rows, lambda: [sheet.height])
        return replace(table, notes=[f"Table: {table.source}."] * bool(others))

    def _table(
        self, layout: Layout, rows: Callable[[], Iterator[Row]], lengths: Any, delimiter: str = ""
    ) -> Table:
        """With a `delimiter`, the file is a usual CSV file."""

        def batches() -> Batches:
            text = Text(self.path, self.encoding)
            found = parsed(text, delimiter, layout) if delimiter else gathered(rows(), layout)
            with explained(self.path, self.encoding):
                yield from cleaned(found, rows, layout, self.blank_rows, self.edition)

        return Table(layout.source, layout.names, batches, lengths, layout.header, delimiter)


def _spelled(cells: list[Any]) -> Row:
    """A workbook's cells as a CSV file would have them. Errors, such as #DIV/0!, have a `value`."""
    return [repr(c).removesuffix(".0") if type(c) is float else str(getattr(c, "value", c)) for c in cells]
