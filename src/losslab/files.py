"""Writing files so that a reader, or a crash, finds the old content or the new and nothing between."""

import base64
import csv
import io
import math
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TypeVar

PAUSES = [0.002 * 1.4**attempt for attempt in range(20)]  # seconds; about 4 in all

T = TypeVar("T")


def write_together(files: Mapping[Path, bytes], durable: bool = False) -> None:
    """Write all files beside their places, then move them in. `durable` also outlasts a power cut."""
    # A sibling, as a move is atomic only within one file system.
    drafts = {path: path.with_name(f".{path.name}.part") for path in files}
    try:
        for path, content in files.items():
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                with drafts[path].open("wb") as draft:
                    draft.write(content)
                    if durable:
                        draft.flush()
                        os.fsync(draft.fileno())
            except OSError as error:
                raise OSError(error.errno, f"Cannot write ({error.strerror})", str(path)) from error
        for path, draft_path in drafts.items():
            _patiently(partial(draft_path.replace, path), path)
    except BaseException:
        for draft_path in drafts.values():
            remove(draft_path)
        raise


def read(path: Path) -> bytes:
    return _patiently(path.read_bytes, path)


def remove(path: Path) -> None:
    """Where that is possible: Windows cannot delete a file that another program has open."""
    with suppress(OSError):
        path.unlink()


def _patiently(action: Callable[[], T], path: Path) -> T:
    """Windows can neither replace a file while it is being read, nor read it while it is being replaced."""
    for pause in PAUSES:
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    try:
        return action()
    except PermissionError as error:
        raise OSError(error.errno, f"{error.strerror}, or another program has it open", str(path)) from error


def write(path: Path, content: bytes | str, durable: bool = False) -> None:
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    write_together({path: data}, durable)


def as_uri(kind: str, picture: bytes) -> str:
    """For a page that holds its pictures itself."""
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write(path, "".join(csv_line(row) + "\r\n" for row in chain([header], rows)))


def csv_line(row: Sequence[object]) -> str:
    """Without its ending."""
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, row))
    return line.getvalue().removesuffix("\r\n")


_FORMULA = re.compile(r"(?![+-]?([\d.]+([eE][+-]?\d+)?)?$)[=+\-@\t\r]")


def _cell(value: object) -> object:
    if isinstance(value, str):  # an apostrophe keeps a spreadsheet from running the text
        return f"'{value}" if _FORMULA.match(value) else value
    return None if isinstance(value, float) and math.isnan(value) else value
