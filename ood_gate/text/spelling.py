"""Correction of typos to training words (Norvig, "How to write a spelling corrector", 2007)."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from string import ascii_lowercase
from typing import Self

import numpy as np

from ood_gate.text.ngrams import NgramSet
from ood_gate.text.privacy import Provenance
from ood_gate.text.terms import count_shared_words, hash_word, merge_counts
from ood_gate.utils.batching import iter_slices
from ood_gate.utils.samples import Text, join_text
from ood_gate.utils.word_cache import WordCache

_MAX_WORD_LENGTH = 20
_WORD = re.compile(rf"\b[^\W\d_]{{1,{_MAX_WORD_LENGTH}}}\b")
_BATCH_SIZE = 1024  # texts
_MAX_TYPOS = 2  # per text; more unknown words suggest another topic
_MAX_TEXT_LENGTH = 400  # characters; in a longer text, one word has little effect


@dataclass(frozen=True)
class Speller:
    """A spelling corrector whose dictionary is the training sample.

    Attributes:
        words: (words,) sorted CRC-32 hashes.
        counts: (words,) their document frequencies.
        ngrams: The training n-grams, which rank the candidates for a word by its context.

    >>> speller = Speller.fit(["my card was declined", "that was hard"] * 3, Provenance(np.arange(6), np.arange(6)))
    >>> speller.correct(["my xard was declined"], lambda word: False)
    ['my card was declined']
    """

    words: np.ndarray
    counts: np.ndarray
    ngrams: NgramSet

    @classmethod
    def fit(cls, texts: list[Text], provenance: Provenance) -> Self:
        """Collect the words and n-grams that enough independent `texts` share."""
        words, counts = count_shared_words([set(_WORD.findall(join_text(text))) for text in texts], provenance)
        return cls(words, counts, NgramSet.fit(texts, provenance))

    def merge(self, other: Self) -> Self:
        """Return a speller with the words and n-grams of both."""
        words, counts = merge_counts([self.words, other.words], [self.counts, other.counts])
        return type(self)(words, counts, NgramSet(self.ngrams.bits | other.ngrams.bits))

    def correct(self, texts: list[Text], is_known_word: Callable[[str], bool]) -> list[Text]:
        """Replace each unknown word in `texts` that is one edit away from a training word, or from two of them.

        A word for which `is_known_word` is true is never replaced.
        """
        sides = [side for text in texts for side in ([text] if isinstance(text, str) else text)]
        corrections: dict[str, str] = {}
        for batch in iter_slices(len(sides), _BATCH_SIZE):
            corrections |= self._choose_corrections(self._find_typos(sides[batch], is_known_word))
        return [
            corrections.get(text, text)
            if isinstance(text, str)
            else (corrections.get(text[0], text[0]), corrections.get(text[1], text[1]))
            for text in texts
        ]

    def _find_typos(self, texts: list[str], is_known_word: Callable[[str], bool]) -> list[re.Match[str]]:
        """Return the unknown words of the distinct `texts` that have few of them, in order."""
        parts_by_text = {text: text.split() for text in texts if len(text) <= _MAX_TEXT_LENGTH}
        unknown_by_part = {
            part: words
            for part in set().union(*parts_by_text.values())
            if hash_word(part) not in self._counts_by_hash
            and (words := {word for word in _WORD.findall(part) if self._is_unknown(word, is_known_word)})
        }
        typos: list[re.Match[str]] = []
        for text, parts in parts_by_text.items():
            if not unknown_by_part.keys().isdisjoint(parts):
                unknown = {word for part in parts for word in unknown_by_part.get(part, ())}
                if len(unknown) <= _MAX_TYPOS:
                    typos += (match for match in _WORD.finditer(text) if match[0] in unknown)
        return typos

    def _is_unknown(self, word: str, is_known_word: Callable[[str], bool]) -> bool:
        return len(word) > 2 and hash_word(word) not in self._counts_by_hash and not is_known_word(word)

    def _choose_corrections(self, typos: list[re.Match[str]]) -> dict[str, str]:
        """Return the corrected form of the texts of `typos`. The candidate with the lowest novelty in context wins."""
        candidates = {word: self._candidate_cache[word] for word in {match[0] for match in typos}}
        typos = [match for match in reversed(typos) if len(candidates[match[0]]) > 1]  # later offsets first
        if not typos:
            return {}
        variants = [_replace_match(match.string, match, word) for match in typos for word in candidates[match[0]]]
        ends = np.cumsum([len(candidates[match[0]]) for match in typos])
        corrections: dict[str, str] = {}
        for match, novelty in zip(typos, np.split(self.ngrams.compute_novelty([*variants]), ends[:-1]), strict=True):
            text = corrections.get(match.string, match.string)
            corrections[match.string] = _replace_match(text, match, candidates[match[0]][novelty.argmin()])
        return corrections

    def _find_candidates(self, word: str) -> list[str]:
        """Return `word`, then the training words that are one edit away, by count, then its splits into two."""
        counts = self._counts_by_hash
        edits = [word[:i] + word[i + 1 :] for i in range(len(word))]
        edits += [word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(len(word) - 1)]
        edits += _find_letter_edits(
            [(word[:i], word[j:]) for i in range(len(word) + 1) for j in (i, i + 1)], self.words
        )
        known_edits = sorted({(-counts[key], edit) for edit in edits if (key := hash_word(edit)) in counts})
        known_splits = [
            f"{head} {tail}"
            for head, tail in _generate_splits(word)
            if hash_word(head) in counts and hash_word(tail) in counts
        ]
        return [word, *(edit for _, edit in known_edits), *known_splits]

    @cached_property
    def _candidate_cache(self) -> WordCache[list[str]]:
        return WordCache(self._find_candidates)

    @cached_property
    def _counts_by_hash(self) -> dict[int, int]:
        return dict(zip(self.words.tolist(), self.counts.tolist(), strict=True))


def _find_letter_edits(gaps: list[tuple[str, str]], known_hashes: np.ndarray) -> list[str]:
    """Return each word head + letter + tail, for a (head, tail) in `gaps`, whose hash is in the sorted `known_hashes`.

    A CRC is linear, so a letter in place of a zero byte changes it by a value that depends only on the tail's length.
    """
    if not len(known_hashes):
        return []
    zero_hashes = np.array([hash_word(f"{head}\0{tail}") for head, tail in gaps])
    hashes = zero_hashes[:, None] ^ _compute_letter_hashes()[[len(tail.encode()) for _, tail in gaps]]
    is_known = known_hashes[known_hashes[:-1].searchsorted(hashes)] == hashes
    return [ascii_lowercase[letter].join(gaps[gap]) for gap, letter in np.argwhere(is_known).tolist()]


@cache
def _compute_letter_hashes() -> np.ndarray:
    """Return (tail bytes, letters) the change of a CRC-32 when a letter replaces a zero byte before such a tail."""
    tails = ["\0" * byte_count for byte_count in range(4 * _MAX_WORD_LENGTH + 1)]
    hashes = np.array([[hash_word(letter + tail) for letter in "\0" + ascii_lowercase] for tail in tails])
    return hashes[:, 1:] ^ hashes[:, :1]


def _replace_match(text: str, match: re.Match[str], word: str) -> str:
    return text[: match.start()] + word + text[match.end() :]


def _generate_splits(word: str) -> list[tuple[str, str]]:
    """Return the pairs of words that give `word` when the space between them is deleted or replaced by a letter."""
    return [(word[:i], word[j:]) for i in range(1, len(word)) for j in (i, i + 1) if j < len(word)]
