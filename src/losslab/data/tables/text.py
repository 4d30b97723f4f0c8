"""A text file, compressed or not, as lines and as rows of cells."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
from clevercsv import Detector

from losslab.errors import LosslabError, listed

LONGEST = 1 << 22  # characters in a line, so that a small compressed file cannot fill the memory
_NUMBER = r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?"

Row = list[str]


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


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quote: str = '"'
    gap: str = ""  # in a table that is aligned by spaces, a pattern for what separates the cells
    escape: str | None = None

    @classmethod
    def of(cls, lines: Iterable[str], expected: Collection[str] = (), single: bool = True) -> "Dialect":
        """A line that is an `expected` name shows a table of one column. `single` allows single quotes."""
        lines = list(islice(lines, 200))
        body = [line for line in lines if line.strip() and not line.startswith("#")] or lines or [""]
        keep = max(3, min(30, 10_000 // max(1, *map(len, body))))  # detection is slow on long lines
        found = Detector().detect("".join(line[:100_000] for line in body[-keep:]), delimiters=list(",;\t|"))
        delimiter, body = found.delimiter if found else "", body[: 7 * keep]
        bare, doubles = re.subn(r'"[^"\n]*"', "x", "".join(body))
        singles = re.findall(r"(?<![^\s,;|])'[^'\n]*'(?![^\s,;|])", bare if single else "")
        usual = cls(delimiter or ",", "'" if len(singles) > doubles else '"')
        if body[0].strip() in expected:
            return usual
        tail = body[min(3, len(body) // 2) :]  # below titles, and a header that may be shorter
        runs = re.search(rf"\d {{2,}}{_NUMBER}|( +{_NUMBER}){{3}}", tail[0])  # of numbers between two tabs
        if delimiter == "\t" and (usual.fits(body) or usual.fits(tail)) and not runs:
            return usual
        # Where names hold single spaces, it takes two to part them.
        spaces, wide = cls(" ", usual.quote, r"\t"), cls("\t", usual.quote, r"\s{2,}|\t")
        for aligned, part in [(spaces, body), *[(wide, body)] * (not delimiter), (spaces, tail)]:
            marked = (cell for row in aligned.rows(part) for cell in row if delimiter and delimiter in cell)
            if aligned.fits(part) and all(re.fullmatch(_NUMBER, cell) for cell in marked):
                return aligned
        return usual

    def fits(self, lines: Sequence[str]) -> bool:
        with suppress(csv.Error):  # a long line as one cell
            widths = set(map(len, self.rows(lines)))
            return len(widths) == 1 and widths.pop() > 1
        return False

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        if self.gap:
            gaps = re.compile(self.gap)
            lines = (gaps.sub(self.delimiter, line.strip()) + "\n" for line in lines)
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
        )


@contextmanager
def explained(source: object, encoding: str = "") -> Iterator[None]:
    """The libraries' errors as messages."""
    damage = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError)
    try:
        yield
    except (*damage, UnicodeError, pa.ArrowException, csv.Error) as error:
        if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
            raise LosslabError(
                f"{source} is not {encoding or 'valid'} text. Name its encoding, as in data.encoding=cp1252, "
                "cp949 or utf-16."
            ) from error
        raise LosslabError(f"{source} cannot be read: {getattr(error, 'strerror', None) or error}") from error
