"""Errors that the user can mend, shown as one message without a traceback."""

from collections.abc import Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from importlib import import_module
from types import ModuleType
from typing import TypeVar

NEAR = 0.66  # the share of letters that a mistyped word has in common with the right one

T = TypeVar("T")


class LosslabError(Exception):
    """Bad input or a bad environment. The message names the cause and, where it can, the remedy."""


class Unlabelled(LosslabError):
    """Data that were to be scored have no labels."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """The choice that the word nearly is, if there is one; and the choices, if they are few or none is."""
    choices = list(choices)
    hint = near_miss(word, choices)
    listing = f"Choices: {listed(choices, 16)}." if choices else ""
    if not hint:
        return listing
    return f"{hint} {listing}" if 1 < len(choices) <= 16 else hint


def near_miss(word: str, choices: Iterable[str]) -> str:
    def likeness(choice: str) -> float:
        a, b = word.casefold(), choice.casefold()
        if a.rpartition(".")[0] in ("", b.rpartition(".")[0]):  # sharing a group makes no two keys alike
            a, b = a.rpartition(".")[2], b.rpartition(".")[2]
        # "epochs" is a part of "max_epochs", and "acc" of "accuracy".
        part = a.rpartition(".")[2] == b.rpartition(".")[2] or (len(a) > 3 and a in b)
        part |= len(b) > 2 and a.startswith(b)
        return 0.0 if a.startswith(f"{b}.") else SequenceMatcher(None, a, b).ratio() + part * NEAR

    nearest = max(choices, key=likeness, default=None)
    return f"Did you mean '{nearest}'?" if nearest is not None and likeness(nearest) >= NEAR else ""


def look_up(table: Mapping[str, T], name: str, what: str) -> T:
    if name not in table:
        raise LosslabError(f"Unknown {what} '{name}'. {suggest(name, table)}")
    return table[name]


def listed(names: Sequence[str], most: int) -> str:
    return ", ".join([*names[:most], *([f"and {len(names) - most:,} more"] if len(names) > most else [])])


def optional(package: str, extra: str) -> ModuleType:
    """A package that only one of losslab's extras installs."""
    try:
        return import_module(package)
    except ModuleNotFoundError as error:
        raise LosslabError(
            f"This needs {package}. In losslab's folder, run: pip install '.[{extra}]'"
        ) from error


def explain(error: BaseException) -> str:
    if isinstance(error, LosslabError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return f"{type(error).__name__}: {error}"
