"""Sample data, paths and helpers that many tests use."""

from pathlib import Path

import numpy as np

from benchmarks.data import load_texts

ROOT = Path(__file__).parents[1]
SHARED_DATA_DIRECTORY = ROOT.parent / "shared" / "data"  # tests that read it are marked `shared_data`
SAMPLES_DIRECTORY = ROOT / "tests" / "samples"

FILMS = (SAMPLES_DIRECTORY / "film_reviews.txt").read_text().splitlines()
BANKING = (SAMPLES_DIRECTORY / "banking_questions.txt").read_text().splitlines()
MESSAGES = (SAMPLES_DIRECTORY / "new_messages.txt").read_text().splitlines()
FILM_TEXT = "A sweet and clever comedy with a terrific cast."
BANKING_TEXT = "Why has my transfer not reached the other bank?"
SENTIMENT_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def read_shared_texts(name, split, seed=0):
    """Return the shuffled texts of one split of the public dataset `name`, such as "ood/banking77"."""
    return load_texts(SHARED_DATA_DIRECTORY / name, split, seed)


def compute_flagged_fraction(gate, inputs):
    return np.mean([verdict.is_ood for verdict in gate.check(inputs)])


def make_normal_vectors(row_count, dimension_count=16, seed=0):
    return np.random.default_rng(seed).normal(size=(row_count, dimension_count))


def build_chat(*texts):
    """Return a chat in which the user and the assistant take turns to say `texts`."""
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]
