"""Errors that the user can mend, shown as one message without a traceback."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from typing import TypeVar

T = TypeVar("T")


class LosslabError(Exception):
    """Bad input or a bad environment. The message names the cause and, where it can, the remedy."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest choice, and the others where they are few."""
    choices = list(choices)
    nearest = max(choices, key=lambda choice: SequenceMatcher(None, choice, word).ratio(), default=None)
    hint = f"Did you mean '{nearest}'?" if choices else ""
    return f"{hint} Choices: {', '.join(choices)}." if 1 < len(choices) <= 16 else hint


def look_up(table: Mapping[str, T], name: str, what: str) -> T:
    if name not in table:
        raise LosslabError(f"Unknown {what} '{name}'. {suggest(name, table)}")
    return table[name]


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join([*names[:most], *([f"and {len(names) - most:,} more"] if len(names) > most else [])])


def explain(error: BaseException) -> str:
    if isinstance(error, LosslabError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
