"""Time of the metrics through `evaluate`, against the usual library for each."""

from collections.abc import Callable, Iterator
from typing import Any

import evaluate
import numpy as np

from benchmarks.speed.timing import ROUND_COUNT, Fixtures, Timing, time_call
from ood_gate import encoders
from ood_gate.metrics.distances import METRICS


def time_metrics(fixtures: Fixtures) -> Iterator[Timing]:
    import mauve
    import ot

    references = fixtures.load_texts("ood/clinc150", "train")[:5000]
    predictions = fixtures.load_texts("ood/banking77", "train")[:5000]
    x, y = np.split(encoders.load(encoders.ENGLISH).embed([*references, *predictions]), 2)

    def solve_with_pot() -> float:
        return ot.emd2([], [], ot.dist(x.astype(float), y.astype(float), metric="euclidean"), numItermax=10**9)

    yield Timing(
        "exact Wasserstein, 5,000 x 5,000, against converged POT with its cost matrix",
        _time_median(evaluate.load("oodsim/wasserstein").compute, references=x, predictions=y, permutations=0),
        time_call(solve_with_pot),
    )
    yield Timing(
        "`mauve` with baseline and p-value, 2,000 + 2,000 vectors, against mauve-text's value alone",
        _time_median(evaluate.load("oodsim/mauve").compute, references=x[:2000], predictions=y[:2000]),
        _time_median(mauve.compute_mauve, p_features=x[:2000], q_features=y[:2000]),
    )
    combined = evaluate.combine([f"oodsim/{name}" for name in METRICS])
    yield Timing(
        "four metrics with baselines and p-values, 5,000 + 5,000 texts",
        time_call(combined.compute, references=references, predictions=predictions),
        time_call(fixtures.peer_encoder.encode, references + predictions),
    )


def _time_median(function: Callable[..., object], **kwargs: Any) -> float:
    return float(np.median([time_call(function, **kwargs) for _ in range(ROUND_COUNT)]))
