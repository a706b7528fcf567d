"""The set of byte n-grams that a sample of texts contains."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from ood_gate.text.privacy import Provenance
from ood_gate.utils.samples import Text, join_text

_WORD = re.compile(r"\w+")
_NGRAM_SIZE = 6  # bytes: about a word, so that an n-gram often spans two
_HASH_BITS = 24
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 / the golden ratio, for Fibonacci hashing
_MAX_CHARACTERS = 4_000_000
_PSEUDO_COUNT = 20  # n-grams counted as seen, so that a very short text has a low novelty


@dataclass(frozen=True)
class NgramSet:
    """A one-hash Bloom filter of 6-byte n-grams. `bits` is packed, least significant bit first."""

    bits: np.ndarray

    @classmethod
    def fit(cls, texts: list[Text], provenance: Provenance) -> Self:
        """Keep the n-grams that enough independent `texts` share, within the first `_MAX_CHARACTERS` of all texts."""
        count = np.searchsorted(np.cumsum([len(join_text(text)) for text in texts]), _MAX_CHARACTERS) + 1
        is_seen = np.zeros(2**_HASH_BITS, bool)
        is_seen[_hash_ngrams(provenance.select_shared(*_pack_ngrams(texts[:count])))] = True
        return cls(np.packbits(is_seen, bitorder="little"))

    def compute_novelty(self, texts: list[Text]) -> np.ndarray:
        """Return, for each of `texts`, -log of the fraction of its distinct n-grams that are in the set.

        >>> ngrams = NgramSet.fit(["my card was declined"] * 3, Provenance(np.arange(3), np.arange(3)))
        >>> ngrams.compute_novelty(["card was declined", "a lovely film"]).round(2)
        array([0.  , 0.41])
        """
        ngrams, rows = _pack_ngrams(texts)
        keys = np.sort(rows << _HASH_BITS | _hash_ngrams(ngrams))
        rows, hashes = np.divmod(keys[np.diff(keys, prepend=-1) > 0], 2**_HASH_BITS)
        is_seen = self.bits[hashes >> 3] >> (hashes & 7) & 1
        seen_counts = np.bincount(rows, is_seen, len(texts))
        total_counts = np.bincount(rows, minlength=len(texts))
        return np.log((total_counts + _PSEUDO_COUNT) / (seen_counts + _PSEUDO_COUNT))


def _pack_ngrams(texts: list[Text]) -> tuple[np.ndarray, np.ndarray]:
    """Return each n-gram of each text's words as an integer, and the index of its text."""
    encoded = [f" {' '.join(_WORD.findall(join_text(text).lower()))} ".encode().ljust(_NGRAM_SIZE) for text in texts]
    data = np.frombuffer(b"".join(encoded), np.uint8)
    rows = np.repeat(np.arange(len(encoded)), [len(text) for text in encoded])
    count = len(data) - _NGRAM_SIZE + 1
    packed = np.zeros(count, np.uint64)
    for offset in range(_NGRAM_SIZE):
        packed = packed << np.uint64(8) | data[offset : offset + count]
    is_within_text = rows[:count] == rows[_NGRAM_SIZE - 1 :]
    return packed[is_within_text], rows[:count][is_within_text]


def _hash_ngrams(ngrams: np.ndarray) -> np.ndarray:
    return (ngrams * _HASH_MULTIPLIER >> np.uint64(64 - _HASH_BITS)).astype(np.int64)
