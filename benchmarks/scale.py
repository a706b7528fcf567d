"""Time and memory at a typical size, and at ten or more times that size. Each case runs in its own process."""

import argparse
import multiprocessing
import resource
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import results
from benchmarks.results import Measurement
from ood_gate import OODGate, cli, examples, select_rows
from ood_gate.matrix import matrix
from ood_gate.metrics.distances import compute_vector_metric
from ood_gate.utils.batching import iter_slices

METRIC_ROW_COUNTS = {
    "wasserstein": (2_000, 20_000, 200_000),
    "cosine": (5_000, 200_000),
    "jsd": (5_000, 200_000),
    "mauve": (2_000, 20_000),
}
VECTOR_ROW_COUNTS = (15_000, 1_000_000)
POOL_ROW_COUNTS = (100_000, 1_000_000)
TEXT_ROW_COUNTS = (3_000, 30_000)
_DIMENSION_COUNT = 384
_TOPIC_COUNT = 300
_TEST_ROW_COUNT = 5_000  # in-domain rows, and as many OOD rows
_MAX_EXACT_WASSERSTEIN_ROWS = 20_000


def main(parser: argparse.ArgumentParser, argv: list[str]) -> int:
    results.add_output_option(parser, "scale")
    results.add_filter_option(parser)
    arguments = parser.parse_args(argv)
    measurements = [
        replace(case, measure=partial(_run_in_subprocess, case.measure))
        for case in _list_cases()
        if case.key.startswith(arguments.only)
    ]
    results.run_measurements(arguments.out, measurements, overwrite=True)
    return 0


def _list_cases() -> list[Measurement]:
    return [
        *(
            Measurement(f"{name} {count:,}", partial(measure_metric, name, count), precision=None)
            for name, counts in METRIC_ROW_COUNTS.items()
            for count in counts
        ),
        *(
            Measurement(f"gate {count:,}", partial(measure_vector_gate, count), precision=None)
            for count in VECTOR_ROW_COUNTS
        ),
        *(
            Measurement(f"selection {count:,}", partial(measure_selection, count), precision=None)
            for count in POOL_ROW_COUNTS
        ),
        *(
            Measurement(f"texts {count:,}", partial(measure_text_gate, count), precision=None)
            for count in TEXT_ROW_COUNTS
        ),
    ]


def _run_in_subprocess(function: Callable[[], Any]) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(function).result()


def measure_metric(name: str, row_count: int) -> dict[str, Any]:
    """Return the cost and the outputs of the metric `name` on two samples of `row_count` vectors."""
    references = generate_vectors(row_count, seed=1)
    predictions = generate_vectors(row_count, seed=2, topics=slice(30, _TOPIC_COUNT + 30))
    compute_vector_metric(name, references[:50], predictions[:50])  # excludes the imports from the timing
    outputs, cost = profile_call(lambda: compute_vector_metric(name, references, predictions))
    result: dict[str, Any] = cost | {key: round(value, 4) for key, value in outputs.items()}
    if name == "wasserstein" and row_count == _MAX_EXACT_WASSERSTEIN_ROWS:
        from ood_gate.metrics.distances.base import PooledSamples
        from ood_gate.metrics.distances.wasserstein import estimate_distance

        # Validates the estimator of larger samples against this exact value.
        pooled = PooledSamples(references, predictions)
        estimate = estimate_distance(pooled, pooled.observed_split, np.random.default_rng(0), 1000**2)
        result["estimate from 1,000, and its error"] = np.round(estimate, 4).tolist()
    return result


def measure_vector_gate(row_count: int) -> dict[str, Any]:
    """Return the cost of each operation of a gate fitted on `row_count` vectors, and its detection quality."""
    from sklearn.metrics import roc_auc_score
    from sklearn.neighbors import NearestNeighbors

    train = generate_vectors(row_count, seed=1)
    in_domain = generate_vectors(_TEST_ROW_COUNT, seed=2)
    ood = generate_vectors(_TEST_ROW_COUNT, seed=3, topics=slice(_TOPIC_COUNT, None))
    inputs, is_ood = np.concatenate([in_domain, ood]), np.repeat([0, 1], _TEST_ROW_COUNT)

    gate, fit_cost = profile_call(lambda: OODGate().fit(train))
    checks = [profile_call(lambda: gate.check(inputs)) for _ in range(5)]
    verdicts, median_check_cost = sorted(checks, key=lambda check: check[1]["seconds"])[2]
    distances = [verdict.distance for verdict in verdicts]
    gate.compare(inputs[:10])  # excludes the imports from the timing
    batch = inputs[: min(row_count // 15, 10_000)]
    stream = np.resize(distances[:_TEST_ROW_COUNT], min(row_count, 150_000))
    costs = {
        "`fit`": fit_cost,
        f"`check`, {len(inputs):,} rows": median_check_cost,
        f"`compare`, {len(batch):,} rows": profile_call(lambda: gate.compare(batch))[1],
        f"`monitor`, {len(stream):,} rows": profile_call(lambda: gate.monitor(1e12).update_distances(stream))[1],
    }
    with tempfile.TemporaryDirectory() as directory:
        costs["`save_pretrained`"] = profile_call(lambda: gate.save_pretrained(directory))[1]
        _, costs["`from_pretrained` and one `check`"] = profile_call(
            lambda: OODGate.from_pretrained(directory).check(inputs[:1])
        )

    exact_index = NearestNeighbors(n_neighbors=10, algorithm="brute").fit(train)
    exact_distances = exact_index.kneighbors(inputs[::5])[0].mean(axis=1)
    return {
        "costs": costs,
        "false alarms": float(np.mean([verdict.is_ood for verdict in verdicts[:_TEST_ROW_COUNT]])),
        "auroc": round(100 * roc_auc_score(is_ood[::5], distances[::5]), 1),
        "exact kNN auroc": round(100 * roc_auc_score(is_ood[::5], exact_distances), 1),
    }


def measure_selection(row_count: int) -> dict[str, float]:
    """Return the cost of selecting 1,000 of `row_count` vectors, with the peak memory of the whole process."""
    pool, target = generate_vectors(row_count, seed=1), generate_vectors(2_000, seed=2, topics=slice(30))
    _, cost = profile_call(lambda: select_rows(pool, target, 1_000))
    return cost | {"process GB": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2)}


def measure_text_gate(row_count: int) -> dict[str, Any]:
    """Return the cost of each operation on `row_count` training texts and as many new texts."""
    train, new = generate_texts(row_count, seed=1), generate_texts(row_count, seed=2)
    labels = [len(text) % 5 for text in new]
    logged: dict[str, Any] = {"predictions": sorted(labels), "confidences": np.random.default_rng(0).random(row_count)}
    times = [f"2026-03-{1 + index % 28:02}" for index in range(row_count)]
    chats = [
        [{"role": role, "content": text} for role, text in zip(("user", "assistant", "user"), turns, strict=False)]
        for turns in batched(new, 5, strict=False)
    ]
    gate = OODGate(encoder="fast").fit(train[:100])  # excludes loading the encoder from the timing
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "new.csv").write_text("\n".join(["time\ttext", *map("\t".join, zip(times, new, strict=True))]))
        paths = [f"{directory}/gate", f"{directory}/new.csv"]
        operations: dict[str, Callable[[], Any]] = {
            "`fit`": lambda: gate.fit(train, [len(text) % 5 for text in train]),
            "`save_pretrained`": lambda: gate.save_pretrained(paths[0]),
            "`oodsim check`": lambda: cli.main(["check", *paths, "-o", f"{directory}/verdicts.csv"]),
            "`oodsim report`": lambda: cli.main(["report", *paths, "--time", "time", "-o", f"{directory}/report.html"]),
            "`classify`": lambda: gate.classify(new),
            "`check`, a fifth as many chats": lambda: gate.check(chats),
            "`evaluate` from its classes": gate.evaluate,
            "`compare`": lambda: gate.compare(new),
            "`timeline`": lambda: gate.timeline(new, times),
            "`update`, a fifth as many rows of `traffic`": lambda: gate.update(traffic=new[: row_count // 5]),
            "`fit_trust`, a fifth as many rows": lambda: gate.fit_trust(
                new[::5], labels[::5], **{name: values[::5] for name, values in logged.items()}
            ),
            "`estimate`": lambda: gate.estimate(new, **logged),
            "`matrix`, two datasets": lambda: matrix({"train": train, "new": new}, encoder="fast"),
            "`select_rows`, a tenth of the rows": lambda: select_rows(train, new, row_count // 10, encoder="fast"),
        }
        return {"costs": {name: profile_call(operation)[1] for name, operation in operations.items()}}


def generate_vectors(row_count: int, seed: int, topics: slice = slice(_TOPIC_COUNT)) -> np.ndarray:
    """Return (row_count, 384) vectors that resemble sentence embeddings: unequal clusters and a decaying spectrum."""
    rng = np.random.default_rng(seed)
    spectrum = (np.arange(_DIMENSION_COUNT, dtype=np.float32) + 20) ** -0.7
    centres = np.random.default_rng(0).standard_normal((2 * _TOPIC_COUNT, _DIMENSION_COUNT), np.float32)[topics] * 0.45
    weights = 1 / (np.arange(len(centres)) + 30)
    vectors = rng.standard_normal((row_count, _DIMENSION_COUNT), np.float32)
    for rows in iter_slices(row_count, 10_000):
        chunk = vectors[rows]
        chunk += centres[rng.choice(len(centres), len(chunk), p=weights / weights.sum())]
        chunk *= spectrum
    return vectors


def generate_texts(row_count: int, seed: int) -> list[str]:
    """Return `row_count` texts of ten random words from the bundled film reviews."""
    words = " ".join(examples.film_reviews()).split()
    return [" ".join(row) for row in np.random.default_rng(seed).choice(words, (row_count, 10))]


def profile_call[Result](function: Callable[[], Result]) -> tuple[Result, dict[str, float]]:
    """Call `function`, and return its result, with its duration and the peak increase in resident memory."""
    import psutil

    process, finished = psutil.Process(), threading.Event()
    memory_samples = [process.memory_info().rss]

    def sample_memory() -> None:
        while not finished.wait(0.02):
            memory_samples.append(process.memory_info().rss)

    threading.Thread(target=sample_memory, daemon=True).start()
    start = time.perf_counter()
    result = function()
    finished.set()
    peak_bytes = max(memory_samples) - memory_samples[0]
    return result, {"seconds": round(time.perf_counter() - start, 2), "GB": round(peak_bytes / 1e9, 2)}
