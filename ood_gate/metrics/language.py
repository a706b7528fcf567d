"""Test whether samples of texts are in the same language, by their character bigrams."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from ood_gate.utils.samples import Text, join_text

# On the nine languages of SIB-200, two topics in one language score at least 0.87, and two languages at most 0.72.
_MIN_PROFILE_SIMILARITY = 0.85
_MIN_PROFILED_TEXTS = 5
_MAX_PROFILED_TEXTS = 200
_PREFIX_CHARACTERS = 300
_HASH_BUCKET_COUNT = 4093
_FIRST_IDEOGRAPH = 0x2E80


def have_same_language(samples: Sequence[list[Text]]) -> bool:
    """Return whether all samples have similar bigram profiles. A sample of under five distinct texts is ignored."""
    profiles = [profile for texts in samples if len(profile := _compute_profiles(texts)) >= _MIN_PROFILED_TEXTS]
    return all(_compute_similarity(*pair) >= _MIN_PROFILE_SIMILARITY for pair in combinations(profiles, 2))


def _compute_profiles(texts: list[Text]) -> np.ndarray:
    """Return unit vectors of hashed bigram counts for a systematic sample of `texts`, with shape (texts, buckets)."""
    prefixes = sorted({prefix for text in texts if len(prefix := join_text(text)[:_PREFIX_CHARACTERS].lower()) > 1})
    prefixes = prefixes[:: len(prefixes) // _MAX_PROFILED_TEXTS + 1]
    profiles = np.zeros((len(prefixes), _HASH_BUCKET_COUNT))
    for profile, prefix in zip(profiles, prefixes, strict=True):
        code_points = np.array([ord(character) for character in prefix])
        # An individual ideograph or syllable indicates the topic, so keep only its Unicode range.
        code_points = np.where(code_points < _FIRST_IDEOGRAPH, code_points, code_points & ~0xFFF)
        np.add.at(profile, (code_points[:-1] * 131 + code_points[1:]) % _HASH_BUCKET_COUNT, 1)
    return profiles / np.linalg.norm(profiles, axis=1, keepdims=True)


def _compute_similarity(first: np.ndarray, second: np.ndarray) -> float:
    """Estimate the cosine of the two mean profiles. Without self-pairs, one language scores about 1 at any size."""
    within = [(profiles @ profiles.T)[np.triu_indices(len(profiles), 1)].mean() for profiles in (first, second)]
    between = first.mean(axis=0) @ second.mean(axis=0)
    return float(between / np.sqrt(np.prod(within))) if min(within) > 0 else 1.0
