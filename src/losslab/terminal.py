"""Printing. Nothing is read as markup, so names stay as their owners wrote them."""

import re
import shlex
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_PLAIN = {"markup": False, "highlight": False, "emoji": False, "soft_wrap": True, "force_jupyter": False}
console = Console(**_PLAIN)  # type: ignore[arg-type]
_errors = Console(stderr=True, **_PLAIN)  # type: ignore[arg-type]
program = "losslab "  # how the user starts a command


def command(name: str, *arguments: str) -> str:
    return f"{program}{name} {shlex.join(arguments)}"


def short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def printable(text: str) -> str:
    """Spell out control characters, and what the terminal's encoding lacks."""
    text = re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: ascii(match[0])[1:-1], text)
    return text.encode(console.encoding, "backslashreplace").decode(console.encoding)


def one_line(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def say(text: str = "", style: str | None = None) -> None:
    console.print(printable(text), style=style)


def complain(text: str) -> None:
    _errors.print(printable(text), style="red")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns that are never cut short, however narrow the terminal."""
    lines = [[printable(str(cell)).replace("\n", " ") for cell in row] for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    head, *body = (
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        for line in lines
    )
    say(head.rstrip(), "bold")
    say("\n".join(line.rstrip() for line in body))


def progress_bar() -> Progress:
    """A bar on a terminal, and nothing elsewhere."""
    columns = [BarColumn(), TaskProgressColumn(), TimeElapsedColumn()]
    return Progress(
        *columns,
        TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=5,
        disable=not console.is_terminal or "ipykernel" in sys.modules,  # a notebook claims to be one
    )


@contextmanager
def refreshing(update: Callable[[], None], seconds: float = 0.2) -> Iterator[None]:
    """Call `update` from a thread, so that the work needs no hook for its display; and once at the end."""
    over = threading.Event()

    def repeat() -> None:
        while not over.wait(seconds):
            update()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()
        update()
