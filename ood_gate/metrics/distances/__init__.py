"""Distances and similarities between two samples of vectors, with a baseline and a permutation test."""

from importlib import import_module
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from ood_gate.exceptions import Parameter, ParameterError
from ood_gate.metrics.distances.base import PooledSamples, VectorMetric
from ood_gate.stats.permutation import compute_p_value, compute_permuted_statistics
from ood_gate.utils.fork_safety import delay_fork

METRICS = ("cosine", "mauve", "wasserstein", "jsd")
HIGHER_IS_CLOSER = ("cosine", "mauve")

DEFAULT_PERMUTATIONS = 199
MAX_PERMUTATIONS = 100_000
DEFAULT_SEED = 25
MAX_SEED = 2**31 - 10


def compute_vector_metric(
    name: str,
    references: np.ndarray,
    predictions: np.ndarray,
    *,
    permutations: int = DEFAULT_PERMUTATIONS,
    groups: np.ndarray | None = None,
    seed: int = DEFAULT_SEED,
    paper: bool = False,
    with_p_value: bool = True,
    per_row: bool = False,
) -> dict[str, Any]:
    """Compute one metric between two samples. The result is symmetric, and independent of the order of the rows.

    Args:
        name: One of `METRICS`.
        references: Shape (n, dimensions).
        predictions: Shape (m, dimensions).
        permutations: The number of random splits for the p-value. With 0, only the value is returned.
        groups: Shape (n + m,). A group id, or `NO_GROUP`, for each reference and then each prediction.
        seed: The seed of all random choices.
        paper: Whether to average a score over pairs of single rows, as Pokharel and Agrawal (2023) do.
        with_p_value: Whether to run the permutation test.
        per_row: Whether to add `<name>_per_row`, a value for each prediction. Their mean is the metric's value.

    Returns:
        The value as `name`, its expectation under no shift as `<name>_baseline`, and `<name>_p_value`.

    >>> compute_vector_metric("wasserstein", np.array([[0.0, 0.0]]), np.array([[3.0, 4.0]]), permutations=0)
    {'wasserstein': 5.0}
    """
    validate_options(name, len(references), len(predictions), permutations, seed, paper)
    pool = PooledSamples(references, predictions)
    metric = load_metric_class(name, paper)(pool, seed)
    if per_row:
        value, point_values = metric.compute_point_values()
        result = {name: value, f"{name}_per_row": point_values[pool.point_ids[len(references) :]].tolist()}
    else:
        result = {name: metric.compute_value(pool.observed_split)}
    result |= {f"{name}_{key}": value for key, value in metric.extra_results.items()}
    if not permutations:
        return result

    rng = np.random.default_rng(seed)
    observations = pool.build_observations(groups)
    random_splits = islice(observations.iter_random_splits(rng), min(permutations, metric.baseline_split_count))
    result[f"{name}_baseline"] = float(np.mean([metric.compute_value(split) for split in random_splits]))
    if with_p_value:
        subsample, point_ids = observations.subsample(metric.max_test_rows, rng)
        statistics = compute_permuted_statistics(metric.build_statistic(point_ids), subsample, permutations, rng)
        result[f"{name}_p_value"] = compute_p_value(statistics[0], statistics[1:])
    return result


def validate_options(
    name: str, reference_count: int, prediction_count: int, permutations: int, seed: int, paper: bool
) -> None:
    """Raise `ParameterError` unless the metric accepts these options and sizes. Call it before encoding any text."""
    require_integer("permutations", permutations, 0, MAX_PERMUTATIONS)
    require_integer("seed", seed, 0, MAX_SEED)
    min_rows = load_metric_class(name, paper).min_rows
    for side, row_count in (("references", reference_count), ("predictions", prediction_count)):
        if row_count < min_rows:
            raise ParameterError(
                t"{name} needs at least {min_rows} rows on each side, but {Parameter(side)} has {row_count}."
            )


def load_metric_class(name: str, paper: bool = False) -> type[VectorMetric]:
    """Import the class of the metric `name`. The import is lazy, because most metrics need SciPy."""
    if name not in METRICS:
        raise ParameterError(t"{Parameter('metric')} must be one of {', '.join(METRICS)}; got {name!r}.")
    with delay_fork():
        module = import_module(f"{__name__}.{'paper' if paper else name}")
    return getattr(module, name.capitalize())


def require_integer(name: str, value: int, min_value: int, max_value: int) -> None:
    if not isinstance(value, Integral) or not min_value <= value <= max_value:
        raise ParameterError(t"{Parameter(name)} must be an integer from {min_value} to {max_value:,}; got {value!r}.")
