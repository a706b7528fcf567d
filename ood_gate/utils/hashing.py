"""Content-based row identifiers that are equal in every process, unlike Python's `hash`.

Saved gates and monitor states hold these hashes, so their values are part of the storage format.
"""

import hashlib
import zlib
from collections.abc import Iterable

import numpy as np

from ood_gate.utils.batching import iter_slices
from ood_gate.utils.samples import Text

_VECTOR_BATCH_SIZE = 1024


def hash_texts(texts: Iterable[Text]) -> np.ndarray:
    """Return the (rows,) int64 BLAKE2b hashes of `texts`."""
    contents = (text if isinstance(text, str) else "\x1f".join(text) for text in texts)
    digests = b"".join(hashlib.blake2b(content.encode(), digest_size=8).digest() for content in contents)
    return np.frombuffer(digests, "<i8").astype(np.int64)


def hash_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return the (rows,) int64 hashes of `vectors`, which depend on the values and not on the dtype or the layout."""
    multipliers = mix_bits(np.arange(1, vectors.shape[1] + 1)) | np.uint64(1)
    hashes = np.empty(len(vectors), np.uint64)
    for batch in iter_slices(len(vectors), _VECTOR_BATCH_SIZE):
        hashes[batch] = mix_bits(_canonicalize_floats(vectors[batch]).view(np.uint64)) @ multipliers
    return hashes.view(np.int64)


def mix_bits(keys: np.ndarray) -> np.ndarray:
    """Apply the finalizer of SplitMix64, a bijection of the 64-bit integers, to `keys`. Return uint64."""
    mixed = keys.astype(np.uint64)
    for shift, multiplier in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(multiplier)
    return mixed ^ mixed >> np.uint64(31)


def number_distinct_vectors(samples: Iterable[np.ndarray]) -> np.ndarray:
    """Return an id from 0 for each row of the concatenated `samples`. Equal vectors get equal ids.

    The ids follow a projection on a fixed direction. They do not depend on the order of the rows and, unlike the
    order of `hash_vectors`, do not change when all vectors are rescaled.

    >>> number_distinct_vectors([np.array([[1.0], [7.0]]), np.array([[1.0]])])
    array([0, 1, 0])
    """
    sort_keys = []
    for sample in samples:
        direction = np.random.default_rng(0).normal(size=sample.shape[1])
        for batch in iter_slices(len(sample), _VECTOR_BATCH_SIZE):
            vectors = _canonicalize_floats(sample[batch])
            projections = np.einsum("ij,j->i", vectors, direction)
            checksums = np.array([zlib.crc32(vector) for vector in vectors])
            sort_keys.append(projections + 1j * checksums)  # complex numbers sort by their real part first
    return np.unique(np.concatenate(sort_keys), return_inverse=True)[1]


def _canonicalize_floats(vectors: np.ndarray) -> np.ndarray:
    """Return a C-ordered float64 copy in which equal values have equal bits: adding 0 turns -0.0 into 0.0."""
    return np.add(vectors, 0.0, dtype=np.float64, order="C")
