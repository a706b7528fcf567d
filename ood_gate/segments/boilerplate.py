"""Boilerplate: text that many rows share around different contents, such as a prompt template.

It is held as hashes of tokens and of segments. Case is ignored, and all tokens with a digit are equal.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Self

from ood_gate.segments.splitting import find_segments
from ood_gate.text.terms import hash_word

Affix = tuple[int, ...]
"""The hashes of a prefix's tokens. For a suffix, those of the reversed text."""

_TOKEN = re.compile(r"\w+|\S")
_DIGIT = re.compile(r"\d")
_WORD_CHARACTER = re.compile(r"\w")
_MIN_ROWS = 20  # with different contents and from different groups, so that boilerplate is no one's private text
_MIN_AFFIX_AGREEMENT = 0.9  # an affix grows while this fraction of its rows continue with the same token
_MIN_SEGMENT_FRACTION = 0.1
_MIN_TEMPLATE_TOKENS = 2
_MAX_AFFIX_TOKENS = 4_000


@dataclass(frozen=True)
class Boilerplate:
    """The prefixes, the suffixes and the recurring segments that are removed from a text before it is encoded.

    >>> texts = [f"Ticket {number} says: {chr(97 + number)}" for number in range(26)]
    >>> Boilerplate.fit(texts, [*range(26)]).mask_text("Ticket 981 says: my card is lost").strip()
    'my card is lost'
    """

    prefixes: frozenset[Affix] = frozenset()
    suffixes: frozenset[Affix] = frozenset()
    segments: frozenset[int] = frozenset()

    @classmethod
    def fit(cls, texts: list[str], groups: list[int]) -> Self:
        """Find the affixes that nearly all of the distinct `texts` share, and the segments that recur in them."""
        min_count = _MIN_AFFIX_AGREEMENT * len(texts)
        prefixes = _find_prefixes(texts, groups, min_count, _MIN_TEMPLATE_TOKENS)
        suffixes = _find_prefixes([text[::-1] for text in texts], groups, min_count, _MIN_TEMPLATE_TOKENS)
        return cls(frozenset(prefixes), frozenset(suffixes), _find_recurring_segments(texts, groups))

    def __bool__(self) -> bool:
        return bool(self.prefixes or self.suffixes or self.segments)

    def merge(self, other: Self) -> Self:
        return type(self)(
            self.prefixes | other.prefixes, self.suffixes | other.suffixes, self.segments | other.segments
        )

    def mask_text(self, text: str) -> str:
        """Replace the boilerplate in `text` with line breaks, so that the offsets of the rest stay the same."""
        start = _match_prefix(text, self.prefixes)
        end = len(text) - _match_prefix(text[start:][::-1], self.suffixes)
        characters = ["\n"] * start + [*text[start:end]] + ["\n"] * (len(text) - end)
        for start, end in find_segments(text) if self.segments else ():
            if _hash_segment(text[start:end]) in self.segments:
                characters[start:end] = "\n" * (end - start)
        return "".join(characters)


def find_suffixes(texts: list[str], groups: list[int], min_fraction: float, min_tokens: int) -> dict[Affix, str]:
    """Return the suffixes of at least `min_tokens` that `min_fraction` of `texts` share, each with an example."""
    reversed_texts = [text[::-1] for text in texts]
    prefixes = _find_prefixes(reversed_texts, groups, min_fraction * len(texts), min_tokens)
    return {affix: example[::-1] for affix, example in prefixes.items()}


def _find_prefixes(texts: list[str], groups: list[int], min_count: float, min_tokens: int) -> dict[Affix, str]:
    """Return the longest prefixes that `min_count` of `texts` share before different contents, with examples."""
    rows_by_seed = defaultdict(list)
    for row, text in enumerate(texts):
        rows_by_seed[tuple(islice(_iter_token_hashes(text), min_tokens))].append(row)
    prefixes = {}
    for rows in rows_by_seed.values():
        if len(rows) < max(min_count, _MIN_ROWS):
            continue
        tokens = {row: tuple(islice(_iter_token_hashes(texts[row]), _MAX_AFFIX_TOKENS)) for row in rows}
        min_agreement, length = _MIN_AFFIX_AGREEMENT * len(rows), min_tokens
        while True:
            ((token, count),) = Counter(tokens[row][length : length + 1] for row in rows).most_common(1)
            if not token or count < min_agreement:
                break
            rows = [row for row in rows if tokens[row][length : length + 1] == token]
            length += 1
        prefix, text = tokens[rows[0]][:length], texts[rows[0]]
        example = text[: _match_prefix(text, frozenset([prefix]))]
        if _WORD_CHARACTER.search(example) and _are_independent([(tokens[row], groups[row]) for row in rows]):
            prefixes[prefix] = example
    return prefixes


def _find_recurring_segments(texts: list[str], groups: list[int]) -> frozenset[int]:
    rows_by_segment = defaultdict(list)
    for text, group in zip(texts, groups, strict=True):
        hashes = tuple(_hash_segment(text[start:end]) for start, end in find_segments(text))
        for segment in set(hashes):
            rows_by_segment[segment].append((hashes, group))
    min_count = _MIN_SEGMENT_FRACTION * len(texts)
    return frozenset(key for key, rows in rows_by_segment.items() if len(rows) >= min_count and _are_independent(rows))


def _are_independent(rows: list[tuple[tuple[int, ...], int]]) -> bool:
    """Return whether `rows`, each a content and a group, have enough distinct values of both."""
    return all(len(set(values)) >= _MIN_ROWS for values in zip(*rows, strict=True))


def _match_prefix(text: str, prefixes: frozenset[Affix]) -> int:
    """Return the end offset of the longest of `prefixes` that `text` starts with, or 0."""
    matches = list(islice(_TOKEN.finditer(text), max(map(len, prefixes), default=0)))
    hashes = tuple(_hash_token(match[0]) for match in matches)
    return max((matches[len(prefix) - 1].end() for prefix in prefixes if hashes[: len(prefix)] == prefix), default=0)


def _iter_token_hashes(text: str) -> Iterator[int]:
    return (_hash_token(match[0]) for match in _TOKEN.finditer(text))


def _hash_token(token: str) -> int:
    return hash_word("0" if _DIGIT.search(token) else token.lower())


def _hash_segment(segment: str) -> int:
    return hash_word(" ".join("0" if _DIGIT.search(token) else token for token in _TOKEN.findall(segment.lower())))
