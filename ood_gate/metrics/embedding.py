"""Embed several samples with one encoder. Each text is encoded once, and no order of samples or rows has an effect."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache

import numpy as np

from ood_gate import encoders
from ood_gate.encoders import ENGLISH, MULTILINGUAL, Encoder, TextEncoder, choose_default_encoder
from ood_gate.metrics.language import have_same_language
from ood_gate.utils.hashing import number_distinct_vectors
from ood_gate.utils.samples import Samples, Text

# Vectors by the encoder object's `id` and the texts; None outside `share_embeddings`.
_shared_embeddings: ContextVar[dict[tuple[int, tuple[Text, ...]], np.ndarray] | None] = ContextVar(
    "shared_embeddings", default=None
)


def choose_encoder(samples: Sequence[Samples], encoder: Encoder | None = None) -> Encoder | None:
    """Return None if `samples` are vectors, or else `encoder` if it is given, or else a default encoder.

    The multilingual default embeds translations close together, so it would hide a change of language. It is chosen
    only if all samples are in the same language, or mix of languages, and that is not English. The English default
    embeds other languages by their spelling, and therefore separates them.

    >>> choose_encoder([["Where is my card?"], ["Wo bleibt meine neue Kreditkarte?"]])
    'sentence-transformers/all-MiniLM-L6-v2'
    """
    text_samples = [sample for sample in samples if isinstance(sample, list)]
    if not text_samples:
        return None
    if encoder is not None:
        return encoder
    if any(choose_default_encoder(texts) == ENGLISH for texts in text_samples):
        return ENGLISH
    return MULTILINGUAL if have_same_language(text_samples) else ENGLISH


def number_distinct_rows(samples: Samples) -> np.ndarray:
    """Return an id from 0 for each row. Equal rows share an id, which does not depend on the order of the rows."""
    if isinstance(samples, np.ndarray):
        return number_distinct_vectors([samples])
    ids = {text: index for index, text in enumerate(sorted(set(samples), key=repr))}
    return np.array([ids[text] for text in samples])


def embed_samples(samples: Sequence[Samples], encoder: Encoder | None, device: object = None) -> list[np.ndarray]:
    """Return a (rows, dimensions) array for each sample. With `encoder=None`, the samples must be vectors already."""
    if encoder is None:
        return [np.asarray(sample) for sample in samples]
    # A vector's last digits depend on its batch, so sort the texts to make the batches independent of the row order.
    texts = tuple(sorted({text for sample in samples for text in sample}, key=repr))
    if isinstance(encoder, str | os.PathLike):
        vectors = _embed_with_named_model(encoders.load(encoder, device=device), texts)
    else:
        vectors = _embed_with_user_encoder(encoder, texts)
    indices = {text: index for index, text in enumerate(texts)}
    return [vectors[[indices[text] for text in sample]] for sample in samples]


@contextmanager
def share_embeddings() -> Iterator[None]:
    """Cache the output of the user's encoder objects within this block.

    Outside it, nothing is cached for them, since they may be trained between two calls.
    """
    token = _shared_embeddings.set({})
    try:
        yield
    finally:
        _shared_embeddings.reset(token)


@lru_cache(maxsize=1)
def _embed_with_named_model(model: TextEncoder, texts: tuple[Text, ...]) -> np.ndarray:
    """Cache the latest result for the next metric. A model that was loaded by name is immutable."""
    return model.embed(list(texts))


def _embed_with_user_encoder(encoder: Encoder, texts: tuple[Text, ...]) -> np.ndarray:
    cache = _shared_embeddings.get()
    if cache is None:
        cache = {}
    key = id(encoder), texts
    if key not in cache:
        cache[key] = encoders.load(encoder).embed(list(texts))
    return cache[key]
