"""Helpers for the metrics' tests."""

import zlib

import numpy as np
from support import make_normal_vectors

from ood_gate.metrics.distances import METRICS, compute_vector_metric

METRIC_IDS = [f"oodsim/{name}" for name in METRICS]


class HashingEncoder:
    """Sums a random vector for each word, which depends on `training_steps`. It records the texts that it encodes."""

    def __init__(self):
        self.encoded_texts = []
        self.training_steps = 0

    def encode(self, texts):
        self.encoded_texts.extend(texts)
        return np.array([sum(map(self._embed_word, text.split())) for text in texts])

    def _embed_word(self, word):
        return make_normal_vectors(1, 64, zlib.crc32(word.encode()) + self.training_steps)[0]


def compute_value(name, x, y, **options):
    return compute_vector_metric(name, np.asarray(x), np.asarray(y), permutations=0, **options)[name]
