"""Messages about columns, whose advice can be pasted into a shell."""

import re
import shlex
from collections.abc import Mapping, Sequence

from losslab.data.tables.table import Table
from losslab.errors import LosslabError

MOST_LINES = 30


def as_override(table: Table, key: str, names: Sequence[str | int]) -> str:
    """A name that quotes cannot protect goes by its index."""
    items = [
        str(table.places[name])
        if name in table.places and re.search(r'["\\\x00-\x1f]|\],\[', name)
        else f'"{name}"'
        if re.search("[,']", name)
        else name
        for name in map(str, names)
    ]
    return shlex.quote(f"data.{key}=[{','.join(items)}]")


def refusal(table: Table, faults: Mapping[str, str], remedy: str = "") -> LosslabError:
    lines = [faults[name] for name in table.names if name in faults]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = [f"and {len(lines) - MOST_LINES:,} more."]
    return LosslabError("\n  ".join([f"{table.source} cannot be used as it is:", *lines]) + remedy)
