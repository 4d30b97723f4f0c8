"""What a cell's text means: a blank, a number or a category."""

import re
import unicodedata
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING = ("", "NA", "N/A", "n/a", "na", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "\\N", "?")
# These can be real categories.
NO_NUMBER = (*MISSING, "None", "none", "-", "–", "—", ".", "missing", "n.a.")

IDENTIFIER = re.compile(r"(?i:#|unnamed.*|id|idx|index|no\.?|row.?(names?|number)?|.*[_ .]id)|.*[a-z]I[dD]")
MAX_BANDS = 20

_MONEY = "$€£¥₩₹"
_GAPS = " '’\u00a0\u202f"  # between thousands
_MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and the one between thousands
_NUMERAL = re.compile(
    rf"[(<>~≈'=\"]*[+\-−]?[{_MONEY}]?\s?[+\-−]?[.,]?\d[\d.,{_GAPS}]*([eE][+-]?\d+)?[)\"-]?"
    rf"(\s?[%{_MONEY}]|\s?°?[^\W\d]{{1,4}}(/\w+)?|\s[^\W\d]+)?"
    r"(?<!\dst)(?<!\dnd)(?<!\drd)(?<!\dth)"
)
_BAND = re.compile(
    r"(?i)^(more|less)$|[<>≤≥]=? ?\D?\d|\d ?[+<≤]|^[^-–]*\d ?(-|–|to) ?\D?\d[^-–]*$|^\d+ ?[-–=(] ?[a-z]"
    r"|\d.*(more|less|over|under|above|below|plus)\b|\b(more|less|over|under|above|below|up to) .*\d"
)


def normalized(text: str) -> str:
    """After a space, a CSV reader takes quotes for part of the text."""
    return unicodedata.normalize("NFC", re.sub(r'^\s+"(.*)"\s*$', r"\1", text).strip())


def category(text: str) -> str:
    """One spelling for what people and programs write differently: 3 and 3.0, MALE and Male."""
    text = re.sub(
        r"^(-?\d+)[.,]0{1,2}$|^(-?\d+)\.0{4,}(e\+00)?$",
        r"\1\2",
        " ".join(unicodedata.normalize("NFKC", text).split()),
    )
    # In short codes, such as the letters a and A or the genotypes Aa and aa, case has meaning.
    return text.casefold().removesuffix(".") if len(text) > 2 or text.lower() == "no" else text


def resembles_number(text: str) -> bool:
    """Whether a person would call it a number, as with "12 kg" and "<0.5"."""
    return bool(_NUMERAL.fullmatch(text))


def are_bands(texts: list[str], counts: np.ndarray) -> bool:
    """Whether a few numeric texts name ranges or kinds: "< 100 DM", "2, 3, 5more", or "36 months"."""
    filled = {text: count for text, count in zip(texts, counts, strict=True) if text not in NO_NUMBER}
    worded = {text: count for text, count in filled.items() if re.search(r"[^\d.,eE-]|\d-", text)}
    cells, others = sum(filled.values()), [count for text, count in worded.items() if not _BAND.search(text)]
    if 2 * sum(worded.values()) < cells and min(others, default=cells) < max(2, 0.01 * cells):
        return False  # among plain numbers a rare text is a slip, even beside a band
    banded, all_have_units = sum(worded.values()) - sum(others) > 1, len(worded) == len(filled)
    most = MAX_BANDS if banded else MAX_BANDS // 2 if all_have_units else 0
    return len(filled) <= min(most, cells // 2)


def parse_numbers(cells: pa.Array, decimal: str) -> tuple[pa.Array, pa.Array]:
    """Cells as numbers, and a mask of those that are neither a number nor a blank."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return (numbers := cells.cast(pa.float64(), safe=False)), pc.is_inf(numbers)
    cells, (mark, between) = cells.cast(pa.string()), _MARKS["comma" if decimal == "comma" else "point"]
    if mark == "." or not pc.any(pc.match_substring(cells, between)).as_py():
        with suppress(pa.ArrowInvalid):  # the usual file needs nothing more
            pointed = cells if mark == "." else pc.replace_substring(cells, mark, ".")
            pointed[:20].cast(pa.float64())  # failing is slow, so fail on a few
            numbers = pointed.cast(pa.float64())
            return numbers, pc.is_inf(numbers).fill_null(False)
    coded = cells.dictionary_encode()
    texts = pc.utf8_trim(pc.utf8_trim_whitespace(coded.dictionary), '"')
    blank = pc.is_in(texts, pa.array(NO_NUMBER))
    texts = pc.replace_substring_regex(
        pc.replace_substring(texts, "−", "-"), rf"^([+-]?)[{_MONEY}] ?|[{_GAPS}]?[{_MONEY}]$", r"\1"
    )
    whole = rf"(\d+|[1-9]\d{{0,2}}([{between}{_GAPS}]\d{{3}})+)"
    valid = pc.match_substring_regex(texts, rf"^[+-]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?$")
    plain = pc.replace_substring(pc.replace_substring_regex(texts, f"[{between}{_GAPS}]", ""), mark, ".")
    numbers = pc.if_else(valid, plain, None).cast(pa.float64()).take(coded.indices)
    bad = pc.invert(pc.or_(valid, blank)).take(coded.indices)
    return numbers, pc.or_kleene(bad, pc.is_inf(numbers)).fill_null(False)


def decimal_votes(cells: pa.Array) -> dict[str, int]:
    """For each decimal mark, the cells that are numbers only with it. 1,234 is a number with both."""
    point, comma = (parse_numbers(cells, mark)[1].to_numpy(zero_copy_only=False) for mark in _MARKS)
    return {"point": int((comma & ~point).sum()), "comma": int((point & ~comma).sum())}
