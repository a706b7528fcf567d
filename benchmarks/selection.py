"""The accuracy of a classifier that is trained on the rows that `select_rows` and its baselines take from one pool."""

import argparse
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

from benchmarks import data, results
from benchmarks.cache import enable_embedding_cache
from benchmarks.detection.evaluation import compute_percentage
from benchmarks.detection.holdouts import SHORT_TEXT_DATASETS, split_records
from benchmarks.results import Measurement
from ood_gate import encoders, select_rows

DATASETS = (*SHORT_TEXT_DATASETS, "tweet_eval", "ag_news")
ROW_COUNTS = (125, 250, 500, 1000)
SEEDS = range(3)
_MAX_POOL_ROWS = 4_000  # of each dataset
_MAX_TARGET_ROWS = 500
_MAX_TEST_ROWS = 1_000
_DSIR_BUCKET_COUNT = 10_000


@dataclass(frozen=True)
class Sample:
    """Texts with their (rows,) labels, which include their dataset's name, and their (rows, dimensions) embeddings."""

    texts: np.ndarray
    labels: np.ndarray
    vectors: np.ndarray

    @classmethod
    def from_records(cls, records_by_dataset: dict[str, list[data.Record]]) -> Sample:
        rows = [(row["text"], f"{name}/{row['label']}") for name, rows in records_by_dataset.items() for row in rows]
        texts, labels = zip(*rows, strict=True)
        vectors = encoders.load(encoders.ENGLISH, precision="int8").embed([*texts])
        return cls(np.array(texts, object), np.array(labels), vectors)


type Selector = Callable[[Sample, Sample, int, int], np.ndarray]
"""Maps the pool, the target, a count and a seed to indices into the pool."""


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    data.add_data_option(parser)
    results.add_output_option(parser, "selection")
    results.add_overwrite_option(parser)
    parser.add_argument("--split", choices=("test", "validation"), default="test", help="tune on validation only")
    arguments = parser.parse_args(argv)
    path = arguments.out if arguments.split == "test" else arguments.out.with_stem(f"{arguments.out.stem}-validation")
    enable_embedding_cache()
    measure = partial(measure_selection, arguments.data / "ood", arguments.split)
    measurements = [Measurement(name, partial(measure, name), ["scikit-learn"]) for name in DATASETS]
    results.run_measurements(path, measurements, overwrite=arguments.again)
    return 0


def measure_selection(directory: Path, split: str, dataset: str) -> dict[str, dict[str, list[float]]]:
    """Return the mean accuracy at each of `ROW_COUNTS`, by classifier and selector. A target is half of the classes."""
    pool = _load_pool(directory, split)
    held_out, _ = split_records(directory / dataset, split)
    classes = sorted({record["label"] for record in held_out})
    accuracies = []
    for seed in SEEDS:
        target_classes = random.Random(seed).sample(classes, max(2, len(classes) // 2))
        records = [record for record in held_out if record["label"] in target_classes]
        target_count = min(_MAX_TARGET_ROWS, len(records) // 2)
        target = Sample.from_records({dataset: records[:target_count]})
        test = Sample.from_records({dataset: records[target_count:][:_MAX_TEST_ROWS]})
        selections = [[select(pool, target, count, seed) for count in ROW_COUNTS] for select in SELECTORS.values()]
        accuracies.append([[_evaluate_selection(pool, indices, test) for indices in row] for row in selections])
    means = np.mean(accuracies, axis=0).round(2).transpose(2, 0, 1).tolist()
    return {name: dict(zip(SELECTORS, rows, strict=True)) for name, rows in zip(CLASSIFIERS, means, strict=True)}


@cache
def _load_pool(directory: Path, split: str) -> Sample:
    return Sample.from_records({name: split_records(directory / name, split)[1][:_MAX_POOL_ROWS] for name in DATASETS})


def _evaluate_selection(pool: Sample, indices: np.ndarray, test: Sample) -> list[float]:
    """Return the accuracy on `test` of each of `CLASSIFIERS`, trained on the rows of `pool` at `indices`."""
    labels = pool.labels[indices]
    if len(set(labels)) == 1:
        return [compute_percentage(test.labels == labels[0])] * len(CLASSIFIERS)
    on_embeddings = RidgeClassifier(alpha=0.5).fit(pool.vectors[indices], labels)
    on_words = make_pipeline(
        TfidfVectorizer(sublinear_tf=True), RidgeClassifier(alpha=0.5, fit_intercept=False, solver="cholesky")
    )
    predictions = on_embeddings.predict(test.vectors), on_words.fit(pool.texts[indices], labels).predict(test.texts)
    return [compute_percentage(predicted == test.labels) for predicted in predictions]


def _select_at_random(pool: Sample, target: Sample, count: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).choice(len(pool.texts), count, replace=False)


def _select_by_centroid(pool: Sample, target: Sample, count: int, seed: int) -> np.ndarray:
    return np.argsort(-pool.vectors @ target.vectors.mean(axis=0))[:count]  # the vectors have unit length


def _select_by_dsir(pool: Sample, target: Sample, count: int, seed: int) -> np.ndarray:
    """Resample by importance weights of hashed unigrams and bigrams, with Gumbel noise (Xie et al., 2023)."""
    pool_counts, target_counts = (_count_ngrams(tuple(sample.texts)) for sample in (pool, target))
    pool_log, target_log = (
        np.log(np.ravel(counts.sum(axis=0)) / counts.sum() + 1e-8) for counts in (pool_counts, target_counts)
    )
    keys = pool_counts @ (target_log - pool_log) + np.random.default_rng(seed).gumbel(size=len(pool.texts))
    return np.argsort(-keys)[:count]


@cache
def _count_ngrams(texts: tuple[str, ...]) -> Any:
    options = {"token_pattern": r"\w+|[^\w\s]+", "ngram_range": (1, 2), "alternate_sign": False, "norm": None}
    return HashingVectorizer(n_features=_DSIR_BUCKET_COUNT, **options).transform(texts)


def _select_by_transport(pool: Sample, target: Sample, count: int, seed: int) -> np.ndarray:
    return np.array(select_rows(pool.vectors, target.vectors, count, seed=seed))


CLASSIFIERS = ("embeddings", "TF-IDF")
SELECTORS: dict[str, Selector] = {
    "random rows": _select_at_random,
    "nearest to the centroid": _select_by_centroid,
    "DSIR": _select_by_dsir,
    "`select_rows`": _select_by_transport,
}
