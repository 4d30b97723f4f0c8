"""How a text file's lines divide into cells."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from clevercsv import Detector

DOUBLE, SINGLE = r'"(?:\\.|[^"\\])*"', r"'(?:\\.|''|[^'\\])*'"  # quoted texts
_NUMBER = r"[+-]?\d*[.,]?\d+(?:[eE][+-]?\d+)?"
_ALIGNED_NUMBERS = re.compile(rf"(^|\t) *{_NUMBER}( {{2,}}{_NUMBER}|( +{_NUMBER}){{3}})")

Row = list[str]


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    single: bool = False  # whether cells may stand in single quotes
    aligned: bool = False  # by spaces: any number of them, or if the delimiter is a tab, two or more
    escape: str | None = None

    @classmethod
    def of(cls, lines: Iterable[str], expected: Collection[str] = (), single: bool = True) -> "Dialect":
        """A line that is an `expected` name shows a table of one column. `single` allows single quotes."""
        lines = list(islice(lines, 200))
        body = [line for line in lines if line.strip() and not line.startswith("#")] or lines or [""]
        keep = max(3, min(30, 10_000 // max(1, *map(len, body))))  # detection is slow on long lines
        found = Detector().detect("".join(line[:100_000] for line in body[-keep:]), delimiters=list(",;\t|"))
        delimiter, body = found.delimiter if found else "", body[: 7 * keep]

        def dialect(delimiter: str, aligned: bool = False) -> "Dialect":
            quoted = single and any(_requoted(line, " " if aligned else delimiter) != line for line in body)
            return cls(delimiter, quoted, aligned)

        usual, tail = dialect(delimiter or ","), body[min(3, len(body) // 2) :]  # below titles and the header
        tabbed = delimiter == "\t" and (usual.fits(body) or usual.fits(tail))
        words = max(len(line.split()) for line in body) < 3 and not re.search(r"\d", "".join(body))
        named = body[0].strip().strip('"').casefold() in map(str.casefold, expected)
        if named or (words and expected) or (tabbed and not _ALIGNED_NUMBERS.search(tail[0])):
            return usual
        # Where names hold single spaces, it takes two to part them.
        spaces, wide = dialect(" ", True), dialect("\t", True)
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
        if self.aligned:
            lines = map(self._closed_up, lines)
        if self.single:
            lines = (_requoted(line, self.delimiter) if "'" in line else line for line in lines)
        return csv.reader(lines, delimiter=self.delimiter, escapechar=self.escape, skipinitialspace=True)

    def _closed_up(self, line: str) -> str:
        line = line.strip()
        if line.startswith("# "):  # the sign of a comment, or of NumPy's header, is no cell of its own
            line = re.sub(r'^#\s+([^\s"]+)', r'"# \1"', line)
        return (line.replace("\t", " ") if self.delimiter == " " else re.sub(r"\s{2,}", "\t", line)) + "\n"


def _requoted(line: str, delimiter: str) -> str:
    """With double quotes for the single ones around whole cells. Any other apostrophe is a letter."""

    def doubled(match: re.Match[str]) -> str:
        text = match[1] and re.sub(r'(?<!\\)"', '""', re.sub(r"[\\']'", "'", match[1][1:-1]))
        return match[0] if text is None else f'"{text}"'

    end = re.escape(delimiter)
    return re.sub(rf"{DOUBLE}|(?<![^{end}]) *?({SINGLE}) *?(?![^{end}\r\n])", doubled, line)
