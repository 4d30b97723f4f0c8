"""One JSON object a line. Its values are read as text, to be typed as any other file's cells are."""

import json
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa

from losslab.data.dataset import check_size
from losslab.data.tables.table import Table, check_width, from_frame
from losslab.data.tables.text import Text
from losslab.errors import LosslabError

HOW = 'pandas writes one object a line with to_json(orient="records", lines=True).'
_decode = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str).raw_decode


def read(text: Text) -> Table:
    lines = ((number, line) for number, line in enumerate(map(str.strip, text.lines()), 1) if line)
    length = sum(text.lengths())
    parts, orders, keys = [], Counter[tuple[str, ...]](), set[str]()
    while records := [_record(text, *line) for line in islice(lines, 1000)]:
        orders.update(found := Counter(map(tuple, records)))
        keys.update(*found)
        check_width(str(text.path), len(keys))
        check_size(length, len(keys), "Use fewer rows.")
        parts.append(_as_text(records))
    if not parts:
        raise LosslabError(f"{text.path} is empty.")
    usual = max(orders, key=orders.__getitem__)  # whose last key is the default label
    table = pa.concat_tables(parts, promote_options="default")
    table = table.select([*sorted(keys.difference(usual)), *usual])
    return from_frame(table.combine_chunks(), source=str(text.path))


def _record(text: Text, number: int, line: str) -> dict[str, Any]:
    try:
        record, end = _decode(line)
    except ValueError:
        record, end = None, 0
    if end < len(line) or not isinstance(record, dict):
        raise LosslabError(f"{text.path}, line {number}: this is not one whole JSON object. {HOW}")
    return record


def _as_text(records: list[dict[str, Any]]) -> pa.Table:
    with suppress(pa.ArrowException):  # lists, objects, and booleans among text need Python
        table = pa.Table.from_struct_array(pa.array(records))
        return table.cast(pa.schema(dict.fromkeys(table.column_names, pa.string())))
    texts = [{k: v if isinstance(v, str | None) else json.dumps(v) for k, v in r.items()} for r in records]
    return pa.Table.from_struct_array(pa.array(texts))
