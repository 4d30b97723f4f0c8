"""A text file, compressed or not, as lines."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from losslab.errors import LosslabError, listed

LONGEST = 1 << 22  # characters in a line, so that a small compressed file cannot fill the memory


@dataclass(frozen=True)
class Text:
    path: Path
    encoding: str

    def open(self) -> IO[bytes]:
        openers: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}
        openers[".zst"] = lambda path: io.BufferedReader(pa.input_stream(path, "zstd"))
        return openers.get(self.path.suffix.lower(), partial(open, mode="rb"))(self.path)

    def lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self.open(), self.encoding, newline="") as file:
            while line := file.readline(LONGEST):
                if len(line) == LONGEST:
                    raise LosslabError(f"{self.path} has a line of more than {LONGEST:,} characters.")
                yield line.removeprefix("\ufeff")

    def lengths(self) -> Iterator[int]:
        with self.open() as file:
            while block := file.read(LONGEST):
                yield block.count(b"\n") or block.count(b"\r")


def _only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not re.search(r"(^|/)(\.|__MACOSX|$)", name)]
        if len(names) != 1:
            raise LosslabError(f"{path} holds {len(names)} files ({listed(names, 5)}). Unpack it first.")
        return archive.open(names[0])


@contextmanager
def explained(source: object, encoding: str) -> Iterator[None]:
    """The libraries' errors as messages."""
    damage = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
    try:
        yield
    except (*damage, UnicodeError, pa.ArrowException, csv.Error) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise LosslabError(
                f"{source} is not {encoding} text. Name its encoding, as in data.encoding=cp1252, "
                "cp949 or utf-16."
            ) from error
        raise LosslabError(f"{source} cannot be read: {getattr(error, 'strerror', None) or error}") from error
