"""Texts as sets of hashed terms, and document frequencies of hashed words."""

import re
import zlib
from itertools import pairwise

import numpy as np

from ood_gate.numerics.sparse import SparseRows
from ood_gate.text.privacy import Provenance
from ood_gate.utils.samples import Text, join_text

# Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces, so each character counts as a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+")
_SPACE_FOR_NON_WORD_BYTES = re.sub(rb"\W", b" ", bytes(range(256)))
_MAX_CHARACTERS = 4_000  # read from each text, which bounds a row's memory


def hash_terms(texts: list[Text], *, has_bigrams: bool = False) -> SparseRows:
    """Return a binary row for each of `texts`, whose columns are the CRC-32 hashes of its words and optional bigrams.

    >>> hash_terms(["my card", "my lost card", ""], has_bigrams=True).counts.tolist()
    [3, 5, 0]
    """
    hashes: list[int] = []
    counts = []
    for text in texts:
        words = _split_words(join_text(text)[:_MAX_CHARACTERS].lower())
        terms = set(map(zlib.crc32, [*words, *map(b" ".join, pairwise(words))] if has_bigrams else words))
        hashes += sorted(terms)
        counts.append(len(terms))
    return SparseRows.from_indicators(np.array(hashes, np.uint32), np.array(counts, np.int64))


def _split_words(text: str) -> list[bytes]:
    if text.isascii():  # the same words as `_WORD` finds, without a regular expression
        return text.encode().translate(_SPACE_FOR_NON_WORD_BYTES).split()
    return [word.encode() for word in _WORD.findall(text)]


def hash_word(word: str) -> int:
    """Return the CRC-32 under which a saved gate stores `word`."""
    return zlib.crc32(word.encode())


def merge_counts(hashes: list[np.ndarray], counts: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Merge several tables of word `hashes` and their `counts`. Return the sorted distinct hashes and their sums."""
    words, word_indices = np.unique(np.concatenate(hashes), return_inverse=True)
    return words, np.bincount(word_indices, np.concatenate(counts)).astype(np.int64)


def count_shared_words(word_sets: list[set[str]], provenance: Provenance) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted hashes of the words that a gate may store, and how many of the `word_sets` contain each."""
    hashes = np.array([hash_word(word) for words in word_sets for word in words], np.int64)
    rows = np.repeat(np.arange(len(word_sets)), [len(words) for words in word_sets])
    return np.unique(hashes[np.isin(hashes, provenance.select_shared(hashes, rows))], return_counts=True)
