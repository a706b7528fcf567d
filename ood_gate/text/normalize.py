"""Text normalization: removal of differences that do not affect the topic."""

import re
import unicodedata
from collections.abc import Callable

from ood_gate.utils.samples import Text

_NON_ASCII_SYMBOL = re.compile(r"[^\w\x00-\x7f]")
_SYMBOL_CATEGORIES = ("So", "Sk", "Me", "Co", "Cn")  # emoji, skin tones, keycaps, icon fonts, and unassigned emoji
_EMOJI_JOINER = re.compile("[\ufe0e\ufe0f\U000e0020-\U000e007f]|(?<= )\u200d")
_WORD_CHARACTER = re.compile(r"\w")


def fold_case(text: str) -> str:
    """Convert `text` to lower case, collapse its whitespace, and strip its final punctuation.

    >>> fold_case("  Where IS my card?! ")
    'where is my card'
    """
    return " ".join(text.lower().split()).rstrip(".!? ") or text.strip()


def drop_symbols(text: str) -> str:
    """Replace the emoji and other symbols in `text` with spaces, unless it has no word.

    A tokenizer would map a word with an adjacent symbol to the unknown token.

    >>> drop_symbols("refund\N{PERSON WITH FOLDED HANDS}").strip()
    'refund'
    """
    if text.isascii() or not _WORD_CHARACTER.search(text):
        return text
    return _EMOJI_JOINER.sub("", _NON_ASCII_SYMBOL.sub(_replace_symbol, text))


def _replace_symbol(match: re.Match[str]) -> str:
    return " " if unicodedata.category(match[0]) in _SYMBOL_CATEGORIES else match[0]


# The keys are part of the storage format: a saved gate lists its steps.
STEPS: dict[str, Callable[[str], str]] = {"symbols": drop_symbols, "case": fold_case}


def normalize_text(text: Text, steps: tuple[str, ...]) -> Text:
    """Apply `steps`, which are keys of `STEPS`, to `text` or to each side of a pair."""
    if isinstance(text, tuple):
        return str(normalize_text(text[0], steps)), str(normalize_text(text[1], steps))
    for step in steps:
        text = STEPS[step](text)
    return text
