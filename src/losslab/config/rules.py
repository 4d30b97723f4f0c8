"""Kinds of values, and how to say what they allow."""

import codecs
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Rule:
    """A test of a value, and the words for what passes it."""

    wanted: str
    allows: Callable[[Any], object]
    options: tuple[str, ...] = ()

    def __or__(self, other: "Rule") -> "Rule":
        wanted = f"{self.wanted}, or {other.wanted}"
        return Rule(wanted, lambda v: self.allows(v) or other.allows(v), self.options + other.options)


def one_of(*options: str) -> Rule:
    return Rule(" or ".join(options), lambda v: str(v) in options, options)


def whole(low: int, high: float = math.inf) -> Rule:
    wanted = f"a whole number from {low}" + (f" to {high}" if high < math.inf else " up")
    return Rule(wanted, lambda v: type(v) is int and low <= v <= high)


def number(wanted: str, within: Callable[[float], bool]) -> Rule:
    return Rule(wanted, lambda v: type(v) in (int, float) and abs(v) < 1e38 and within(v))


def list_of(item: Rule, length: int | None = None) -> Rule:
    return Rule(
        f"a list{f' of {length}' if length else ''} in brackets, each item {item.wanted}",
        lambda v: isinstance(v, list) and all(map(item.allows, v)) and length in (None, len(v)),
    )


def is_encoding(name: object) -> bool:
    try:
        return bool(codecs.lookup(str(name)).incrementaldecoder) and isinstance("".encode(str(name)), bytes)
    except LookupError:
        return False


NULL = Rule("null", lambda v: v is None)
FLAG = Rule("true or false", lambda v: isinstance(v, bool))
TEXT = Rule("text", lambda v: isinstance(v, str) and v)
NAME = Rule("a name or an index", lambda v: type(v) in (str, int))
POSITIVE = number("a number above 0", lambda v: v > 0)
NON_NEGATIVE = number("a number from 0 up", lambda v: v >= 0)
SHARE = number("a number from 0 to below 1", lambda v: 0 <= v < 1)
UNIT = number("a number from 0 to 1", lambda v: 0 <= v <= 1)
BATCHES = whole(1) | number("a share up to 1.0", lambda v: 0 < v <= 1)
SEED = whole(0, 2**32 - 1)
AUTO = one_of("auto")
METRICS = ("acc", "balanced_acc", "f1", "auc", "nll", "brier")
WEIGHTS = Rule(
    "a weight from 0 up for each class, as [1,20] or {ok:1,fraud:20}",
    lambda v: list_of(NON_NEGATIVE).allows(w := list(v.values()) if isinstance(v, dict) else v) and any(w),
)
ANY = Rule("anything", lambda v: True)
