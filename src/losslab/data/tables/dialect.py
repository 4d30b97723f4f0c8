"""How a text file's lines divide into cells."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from clevercsv import Detector

from losslab.data import EDITION
from losslab.data.tables.table import Row

DOUBLE, SINGLE = r'"(?:\\.|[^"\\])*"', r"'(?:\\.|''|[^'\\])*'"  # quoted texts
_NUMBER = r"[+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?"
_ALIGNED_NUMBERS = re.compile(rf"(^|\t) *{_NUMBER} {{2,}}{_NUMBER}")


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    single_quotes: bool = False  # whether cells may stand in those too
    aligned: bool = False  # by spaces: any number of them, or if the delimiter is a tab, two or more
    escape: str | None = None

    @classmethod
    def of(cls, lines: Iterable[str], expected: Collection[str] = (), edition: int = EDITION) -> "Dialect":
        """`expected` are the names of a trained run's columns. Edition 1 knows only delimiters."""
        lines = list(islice(lines, 200))
        body = [line for line in lines if line.strip() and not line.startswith("#")] or lines or [""]
        keep = max(3, min(30, 10_000 // max(1, *map(len, body))))  # detection is slow on long lines
        found = Detector().detect("".join(line[:100_000] for line in body[-keep:]), delimiters=list(",;\t|"))
        delimiter, body = (found and found.delimiter) or "", body[: 7 * keep]
        usual = cls._seen_in(body, delimiter or ",") if edition > 1 else cls(delimiter or ",")
        if _is_one_column(body, expected) or (edition == 1 and delimiter):
            return usual
        return cls._aligned(body, delimiter, usual) or usual

    @classmethod
    def _seen_in(cls, lines: Sequence[str], delimiter: str, aligned: bool = False) -> "Dialect":
        quoted = any(_to_double_quotes(line, " " if aligned else delimiter) != line for line in lines)
        return cls(delimiter, quoted, aligned)

    @classmethod
    def _aligned(cls, body: Sequence[str], delimiter: str, usual: "Dialect") -> "Dialect | None":
        """If spaces divide the lines evenly, and what seemed a `delimiter` is at most a decimal comma."""
        tail = body[min(3, len(body) // 2) :]  # below any titles and header
        if (
            delimiter == "\t"
            and (usual.fits(body) or usual.fits(tail))
            and not _ALIGNED_NUMBERS.search(tail[0])
        ):
            return None
        spaces = cls._seen_in(body, " ", aligned=True)
        attempts = [(spaces, body), (spaces, tail)]
        if not delimiter:  # where names hold single spaces, it takes two to part them
            attempts.insert(1, (cls._seen_in(body, "\t", aligned=True), body))
        for dialect, lines in attempts:
            marked = (cell for row in dialect.rows(lines) for cell in row if delimiter and delimiter in cell)
            if dialect.fits(lines) and all(re.fullmatch(_NUMBER, cell) for cell in marked):
                return dialect
        return None

    def fits(self, lines: Sequence[str]) -> bool:
        with suppress(csv.Error):  # a long line as one cell
            widths = set(map(len, self.rows(lines)))
            return len(widths) == 1 and widths.pop() > 1
        return False

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        if self.aligned:
            lines = map(self._collapse_spaces, lines)
        if self.single_quotes:
            lines = (_to_double_quotes(line, self.delimiter) for line in lines)
        return csv.reader(lines, delimiter=self.delimiter, escapechar=self.escape, skipinitialspace=True)

    def _collapse_spaces(self, line: str) -> str:
        line = line.strip()
        if line.startswith("# "):  # the sign of a comment, or of NumPy's header, is no cell of its own
            line = re.sub(r'^#\s+([^\s"]+)', r'"# \1"', line)
        return (line.replace("\t", " ") if self.delimiter == " " else re.sub(r"\s{2,}", "\t", line)) + "\n"


def _is_one_column(lines: Sequence[str], expected: Collection[str]) -> bool:
    """A trained run may take a single column, of texts such as "New York"."""
    named = lines[0].strip().strip('"').casefold() in map(str.casefold, expected)
    words = all(len(line.split()) < 3 and not re.search(r"\d", line) for line in lines)
    return named or (words and bool(expected))


def _to_double_quotes(line: str, delimiter: str) -> str:
    """With double quotes for the single ones around whole cells. Any other apostrophe is a letter."""
    if "'" not in line:
        return line

    def doubled(match: re.Match[str]) -> str:
        text = match[1] and re.sub(r'(?<!\\)"', '""', re.sub(r"[\\']'", "'", match[1][1:-1]))
        return match[0] if text is None else f'"{text}"'

    end = re.escape(delimiter)
    return re.sub(rf"{DOUBLE}|(?<![^{end}]) *?({SINGLE}) *?(?![^{end}\r\n])", doubled, line)
