"""Paths and column names are plain text to the user, and grammar to Hydra. This quotes them."""

import re

from hydra.core.override_parser.types import Quote, QuotedString

from losslab.runs.job import override_key

FOLDER_KEYS = ("hydra.run.dir", "hydra.sweep.dir")
_SWEEPABLE = ("data.path", "data.root", "data.test_path", "data.label", "data.group", "data.sheet")
_TEXT = ("run", "resume", "extend", "input", "output", *FOLDER_KEYS, *_SWEEPABLE)
_LISTS = ("data.drop", "data.keep", "data.categorical")
_ITEM = re.compile(r"""\s*(?:'[^']*'|"[^"]*")\s*(?=,|$)|[^,]+""")


def quote_override(override: str, multirun: bool) -> str:
    key, (left, _, value) = override_key(override), override.partition("=")
    if not value or value == "null":
        return override
    if key in _LISTS:
        if value.startswith("[") and value.endswith("]"):
            lists = value[1:-1].split("],[") if multirun else [value[1:-1]]
        else:
            lists = [value]
        return f"{left}=" + ",".join(f"[{_items(items)}]" for items in lists)
    if key in _TEXT:
        return f"{left}={_items(value) if multirun and key in _SWEEPABLE else quote(unquoted(value))}"
    return override


def quote(text: str) -> str:
    literal = re.sub(r"(\\*)\$\{", r"\1\1\\${", text)  # OmegaConf would read ${ even within quotes
    return QuotedString(literal, Quote.single).with_quotes()


def _items(text: str) -> str:
    return ",".join(quote(unquoted(item.strip())) for item in _ITEM.findall(text) if item.strip())


def unquoted(text: str) -> str:
    """Those who know Hydra quote twice."""
    return text[1:-1] if re.fullmatch(r"""'[^']*'|"[^"]*\"""", text) else text


def one_item(text: str) -> str:
    """As a user would type it, so that its commas do not sweep."""
    return text if "," not in text else f"'{text}'" if '"' in text else f'"{text}"'
