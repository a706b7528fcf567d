"""Extraction of the keywords that distinguish some texts from background texts, in any script.

A term is a word or, in a script that is written without spaces, a character n-gram. A term that occurs in a fraction p
of the texts and q of the background scores p log(p / q): its contribution to the Kullback-Leibler divergence (Tomokiyo
and Hurst, 2003). Keywords that are usually adjacent are joined into a phrase.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import regex

from ood_gate.text.privacy import Provenance
from ood_gate.text.terms import count_shared_words, hash_word, merge_counts
from ood_gate.utils.samples import Text, join_text

_KANA = r"[\p{Katakana}ー]"  # loanwords, which a change of script delimits as a space would
_IDEOGRAPHS = r"[\p{Han}\p{Hiragana}]"
_UNSPACED_LETTERS = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"[\w--{_KANA}--{_IDEOGRAPHS}--{_UNSPACED_LETTERS}--_]"
_RUN = regex.compile(
    rf"(?P<ideographs>{_IDEOGRAPHS}+)|(?P<letters>{_UNSPACED_LETTERS}+)|{_KANA}+|{_LETTER}+(?:['\u2019]{_LETTER}+)?",
    regex.V1,
)
_PUNCTUATION = regex.compile(r"[^\w '\u2019-]")
_GRAPHEME = regex.compile(r"\X")
_TERM_LENGTHS = {"ideographs": 2, "letters": 3}  # about the length of a short word

# English function words, which distinguish questions from statements but carry no topic.
_STOP_WORDS = frozenset(
    """
    about am an and any are as at be been but by can could did do does for from had has have he her his how i'd i'm if
    in is it it's its me my of on or our she should so some than that the their them there they this to us was we were
    what what's when where which who why will with would you your
    """.split()  # noqa: SIM905
)

_MAX_CHARACTERS = 1_000  # read from each text
_MAX_TRAINING_TEXTS = 10_000
_MIN_FREQUENCY_RATIO = 2  # of a keyword, to the background
# In any language, a short and frequent word is a function word, such as "with". It needs a much higher ratio.
_MAX_FUNCTION_WORD_LENGTH = 4
_MIN_FUNCTION_WORD_FREQUENCY = 0.025
_MIN_FUNCTION_WORD_RATIO = 20
_MIN_STEM_LENGTH = 4
_MAX_SUFFIX_LENGTH = 3
_MIN_RELATIVE_SCORE = 0.05  # of the best keyword's score
_MAX_CANDIDATES = 60
_MIN_PHRASE_SUPPORT = 0.6  # the fraction of a keyword's texts that must contain the whole phrase
_MAX_PHRASE_LENGTH = 24


class WordCounts(NamedTuple):
    """The document frequencies of terms.

    Attributes:
        words: (terms,) sorted hashes.
        counts: (terms,) the number of texts that contain each term.
        row_count: The number of texts.
    """

    words: np.ndarray
    counts: np.ndarray
    row_count: int

    def merge(self, other: WordCounts) -> WordCounts:
        """Return the counts of both sets of texts together."""
        words, counts = merge_counts([self.words, other.words], [self.counts, other.counts])
        return WordCounts(words, counts, self.row_count + other.row_count)

    def get_frequencies(self, terms: Sequence[str]) -> np.ndarray:
        """Return the smoothed fraction of the texts that contain each of `terms`."""
        counts = np.zeros(len(terms))
        if len(self.words):
            hashes = np.array([hash_word(term) for term in terms], np.int64)
            indices = np.searchsorted(self.words, hashes).clip(max=len(self.words) - 1)
            counts = np.where(self.words[indices] == hashes, self.counts[indices], 0)
        return counts / (self.row_count + 2)


class _Token(NamedTuple):
    """One occurrence of `term`, at the characters from `start` to `end`."""

    term: str
    start: int
    end: int


def count_words(texts: Iterable[Text]) -> WordCounts:
    """Count the terms of the distinct `texts`.

    >>> word_counts = count_words(["my card", "my loan", "a card"])
    >>> word_counts.row_count, sorted(word_counts.counts.tolist())
    (3, [1, 1, 2, 2])
    """
    distinct = {join_text(text)[:_MAX_CHARACTERS] for text in texts}
    hashes = np.array([hash_word(term) for text in distinct for term in _extract_terms(text)], np.int64)
    return WordCounts(*np.unique(hashes, return_counts=True), len(distinct))


def count_training_words(texts: list[Text], provenance: Provenance) -> WordCounts:
    """Count the terms that a gate may store, in the first 10,000 of `texts`, which are distinct and in random order."""
    term_sets = [_extract_terms(join_text(text)) for text in texts[:_MAX_TRAINING_TEXTS]]
    return WordCounts(*count_shared_words(term_sets, provenance), len(term_sets))


def extract_keywords(texts: Iterable[Text], *backgrounds: WordCounts, max_count: int = 6) -> list[str]:
    """Return up to `max_count` words or phrases that are frequent in `texts` and rare in all `backgrounds`, best first.

    >>> background = count_words(f"where is my card number {n}" for n in range(50))
    >>> extract_keywords(["where is my lost luggage", "my lost luggage again", "lost luggage"], background)
    ['lost luggage']
    """
    documents = {text: _tokenize_text(text) for text in sorted({_fold_text(join_text(text)) for text in texts})}
    document_counts = Counter(term for tokens in documents.values() for term in {token.term for token in tokens})
    min_count = min(2, len(documents))
    terms = sorted(term for term, count in document_counts.items() if count >= min_count and _is_content_word(term))
    frequencies = np.array([document_counts[term] for term in terms]) / len(documents)
    candidates = _rank_candidates(terms, frequencies, backgrounds)

    phrases: list[str] = []
    covered: set[str] = set()
    for term in candidates:
        if len(phrases) < max_count and not any(_has_same_stem(term, other) for other in covered):
            phrases.append(_extend_to_phrase(term, documents, set(candidates) - covered))
            covered.update(token.term for token in _tokenize_text(phrases[-1]))
    return phrases


def _rank_candidates(terms: list[str], frequencies: np.ndarray, backgrounds: Sequence[WordCounts]) -> list[str]:
    """Return the `terms` whose `frequencies` score well against `backgrounds`, best first."""
    background_frequencies = np.array([background.get_frequencies(terms) for background in backgrounds])
    unseen_frequency = 0.5 / (max(background.row_count for background in backgrounds) + 2)
    expected = background_frequencies.max(axis=0) + unseen_frequency
    is_short = np.array([len(term) <= _MAX_FUNCTION_WORD_LENGTH for term in terms], bool)
    is_frequent = background_frequencies.min(axis=0) >= _MIN_FUNCTION_WORD_FREQUENCY + unseen_frequency
    min_ratios = np.where(is_short & is_frequent, _MIN_FUNCTION_WORD_RATIO, _MIN_FREQUENCY_RATIO)
    # The last factor penalizes terms that are frequent in the background too.
    scores = frequencies * np.log(frequencies / expected) * (1 - expected) ** 4
    scores[frequencies <= min_ratios * expected] = 0
    best = np.argsort(-scores, kind="stable")[:_MAX_CANDIDATES]
    return [terms[index] for index in best if scores[index] > _MIN_RELATIVE_SCORE * scores[best[0]]]


def _extend_to_phrase(term: str, documents: dict[str, list[_Token]], candidates: set[str]) -> str:
    """Extend `term` by one adjacent term of `candidates` at a time, while most of its `documents` have the phrase."""
    # An occurrence is a text, and the indices of the phrase's first and last token in it.
    occurrences = [
        (text, index, index)
        for text, tokens in documents.items()
        for index, token in enumerate(tokens)
        if token.term == term
    ]
    phrase = term
    min_support = max(2, _MIN_PHRASE_SUPPORT * len({text for text, _, _ in occurrences}))
    while True:
        extensions: dict[str, list[tuple[str, int, int]]] = {}
        for text, first, last in occurrences:
            tokens = documents[text]
            for start, end, added in ((first - 1, last, first - 1), (first, last + 1, last + 1)):
                if 0 <= added < len(tokens) and tokens[added].term in candidates:
                    extension = text[tokens[start].start : tokens[end].end]
                    if not _PUNCTUATION.search(extension):
                        extensions.setdefault(extension, []).append((text, start, end))
        support = {extension: len({text for text, _, _ in spans}) for extension, spans in extensions.items()}
        best = max(support, key=support.__getitem__, default="")
        if not best or support[best] < min_support or len(best) > _MAX_PHRASE_LENGTH:
            return phrase
        phrase, occurrences = best, extensions[best]


def _extract_terms(text: str) -> set[str]:
    return {token.term for token in _tokenize_text(_fold_text(text))}


def _fold_text(text: str) -> str:
    """Truncate `text`, and convert it to lower-case NFC with single spaces."""
    return " ".join(unicodedata.normalize("NFC", text[:_MAX_CHARACTERS]).lower().split())


def _tokenize_text(text: str) -> list[_Token]:
    """Return the tokens of `text` in order. The n-grams of a script without spaces overlap."""
    tokens = []
    for run in _RUN.finditer(text):
        if run.lastgroup is None:
            tokens.append(_Token(run[0], *run.span()))
            continue
        starts = [grapheme.start() for grapheme in _GRAPHEME.finditer(text, *run.span())]
        ends = [*starts[_TERM_LENGTHS[run.lastgroup] :], run.end()]
        tokens.extend(_Token(text[start:end], start, end) for start, end in zip(starts, ends, strict=False))
    return tokens


def _has_same_stem(first: str, second: str) -> bool:
    """Return whether the two words differ at most in a short suffix, as "decline" and "declined" do."""
    stem_length = max(_MIN_STEM_LENGTH, max(len(first), len(second)) - _MAX_SUFFIX_LENGTH)
    return first[:stem_length] == second[:stem_length]


def _is_content_word(term: str) -> bool:
    """Return False for a single letter, a number of up to two digits, and a stop word."""
    return len(term) > (2 if term.isdecimal() else 1) and term not in _STOP_WORDS
