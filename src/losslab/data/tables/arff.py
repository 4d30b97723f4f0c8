"""Weka's format declares the columns, and then has rows much as a CSV file does."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice

from losslab.data.tables.cells import normalized
from losslab.data.tables.dialect import DOUBLE, SINGLE, Dialect
from losslab.data.tables.layout import Layout
from losslab.data.tables.rows import from_rows
from losslab.data.tables.table import Table, check_width
from losslab.data.tables.text import Text
from losslab.errors import LosslabError

_ATTRIBUTE = re.compile(rf"(?i)\s*@attribute\s+(?:({SINGLE}|{DOUBLE})|([^\s{{]+))\s*(\{{)?")


def read(text: Text) -> Table:
    names, nominal, skip = [], set(), 0
    for line in text.lines():
        skip += 1
        if line.strip().lower().startswith("@data"):
            break
        if match := _ATTRIBUTE.match(line):
            names.append(normalized(match[2] or re.sub(r"\\(.)", r"\1", match[1][1:-1])))
            nominal |= {names[-1]} if match[3] else set()
            check_width(str(text.path), len(names))

    def body() -> Iterator[str]:
        for line in islice(text.lines(), skip, None):
            if line.startswith("{"):
                raise LosslabError(
                    f"{text.path} is sparse ARFF. Weka's SparseToNonSparse filter converts it."
                )
            line = re.sub(f"({SINGLE}|{DOUBLE})|%.*", r"\1", line) if "%" in line else line
            yield line.strip().replace("\t", " ").replace("<null>", "?") + "\n"  # the last is KEEL's blank

    commas = any("," in line for line in islice(filter(str.strip, body()), 200))
    dialect = Dialect("," if commas else " ", single_quotes=True, escape="\\")
    layout = Layout(str(text.path), names, max(1, len(names)), skip)
    table = from_rows(layout, lambda: chain([[]] * skip, dialect.rows(body())), text.lengths)
    return replace(table, nominal=nominal, encoding=text.encoding)
