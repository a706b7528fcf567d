"""The segments of a text: its sentences and lines, without markup."""

import re
from itertools import pairwise

import sentencex

Span = tuple[int, int]
"""The start and end of a part of a text, as character offsets."""

_TAG = re.compile(r"</?[a-zA-Z][a-zA-Z0-9]*(?:\s[^<>]{0,200})?/?>")
_MARKUP_EVIDENCE = re.compile(r"</[a-zA-Z]|<br\b")  # a question about "<div>" is no markup
_INLINE_TAG = re.compile(r"</?(?:a|b|i|u|em|strong|span|code)\b")
# A line of 60 characters or more that stops within a sentence was wrapped by a mail program.
_LINE_BREAK = re.compile(r"(?<![^\n]{59}[\w,])\r?\n|\n(?![a-z])")
# An identifier with a label of up to three words, which punctuation separates from the start or the end of a line.
_IDENTIFIER = r"(?:[^\W\d]{1,15}[.:]? ){0,3}[^\s\d()\[\]]{0,10}\d{4}[\w-]{0,30}"
_LEADING_IDENTIFIER = re.compile(rf"[(\[]{_IDENTIFIER}[)\]]:? |{_IDENTIFIER}(?::| [-|\N{{EN DASH}}\N{{EM DASH}}]) ")
_FIELD_VALUE = r"(?:: |#)[A-Z#-]{0,10}\d"
_FIELD = rf"[A-Z][a-z]{{1,15}}(?: \w{{1,10}})? ?{_FIELD_VALUE}[\w-]{{0,30}}"  # such as "Order ID: 7"
_TRAILING_IDENTIFIER = re.compile(
    rf" (?:[(\[]{_IDENTIFIER}[)\]]|[-|\N{{EN DASH}}\N{{EM DASH}}] {_IDENTIFIER}|{_FIELD})\.?\s*$"
)
_MAX_IDENTIFIER_LENGTH = 100
_LAYOUT = re.compile(rf"\n|(?!(?:19|20)\d\d\b)\d{{4}}|{_FIELD_VALUE}")  # a year is no identifier
_POSSIBLE_BOUNDARY = re.compile(rf"[\n<]|\d{{4}}|{_FIELD_VALUE}|[.!?\x80-\U0010ffff]\W{{0,20}}\w")
_WORD_CHARACTER = re.compile(r"[^\W_]")


def find_segments(text: str) -> list[Span]:
    """Return the segments of `text` that have a letter or a digit, without their surrounding whitespace.

    >>> text = "<p>Hi,</p>Dr. Lee sent $5.50. Where is it? (order 48213)"
    >>> [text[start:end] for start, end in find_segments(text)]
    ['Hi,', 'Dr. Lee sent $5.50.', 'Where is it?', '(order 48213)']
    """
    boundaries = {0, len(text)}
    text = mask_markup(text)
    for start, end in pairwise([0, *(match.end() for match in _LINE_BREAK.finditer(text)), len(text)]):
        boundaries.update(start + offset for offset in _find_line_boundaries(text[start:end].replace("\n", " ")))
    return [
        (end - len(text[start:end].lstrip()), start + len(text[start:end].rstrip()))
        for start, end in pairwise(sorted(boundaries))
        if _WORD_CHARACTER.search(text, start, end)
    ]


def find_stripped_span(text: str) -> Span:
    """Return the span of `text` without its leading and trailing whitespace."""
    return len(text) - len(text.lstrip()), len(text.rstrip())


def has_word_character(text: str) -> bool:
    """Return whether `text` has a letter or a digit."""
    return bool(_WORD_CHARACTER.search(text))


def is_prose(text: str) -> bool:
    """Return whether `text` has no line break and no number that could be an identifier."""
    return not _LAYOUT.search(text)


def is_single_segment(text: str) -> bool:
    """Return True if `text` certainly has no boundary and no markup. This takes about a microsecond."""
    return not _POSSIBLE_BOUNDARY.search(text)


def mask_markup(text: str) -> str:
    """Replace the HTML tags in `text` with whitespace of the same length, which breaks the line at a block's tag."""
    if not _MARKUP_EVIDENCE.search(text):
        return text
    return _TAG.sub(lambda tag: (" " if _INLINE_TAG.match(tag[0]) else "\n") * len(tag[0]), text)


def _find_line_boundaries(line: str) -> list[int]:
    boundaries = [0]
    # The rules for English have its abbreviations, and the sentence terminators of all scripts.
    for sentence in sentencex.segment("en", line):
        if (start := line.find(sentence, boundaries[-1])) >= 0:
            boundaries.append(start + len(sentence))
    if match := _LEADING_IDENTIFIER.match(line):
        boundaries.append(match.end())
    if match := _TRAILING_IDENTIFIER.search(line, max(0, len(line) - _MAX_IDENTIFIER_LENGTH)):
        boundaries.append(match.start())
    return boundaries
