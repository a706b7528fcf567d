"""A metric between every two of several datasets, under one encoder, as in Pokharel and Agrawal (2023)."""

import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from scipy.special import stdtrit

from ood_gate.encoders import Encoder
from ood_gate.exceptions import Parameter, ParameterTypeError
from ood_gate.metrics.distances import (
    DEFAULT_SEED,
    HIGHER_IS_CLOSER,
    compute_vector_metric,
    load_metric_class,
    require_integer,
    validate_options,
)
from ood_gate.metrics.embedding import choose_encoder, embed_samples, number_distinct_rows
from ood_gate.stats.groups import group_pairs_by_shared_text
from ood_gate.stats.observations import PooledObservations
from ood_gate.utils.progress import track_progress
from ood_gate.utils.samples import Samples, take_samples
from ood_gate.utils.validation import as_samples, require_same_kind

DEFAULT_ROWS = 500
DEFAULT_DRAWS = 10
MAX_DATASETS = 50
MAX_ROWS = 10_000
MAX_DRAWS = 1_000

_MIN_ROWS = 2
# A subset's size in samples. The diagonal compares two disjoint samples, and a third lets those vary between draws.
_SAMPLES_PER_SUBSET = 3


@dataclass(frozen=True)
class Cell:
    """One pair of datasets: the metric's `value`, its 95% `interval`, and its `baseline` under no shift."""

    first: str
    second: str
    value: float
    interval: tuple[float, float]
    baseline: float


@dataclass(frozen=True)
class Matrix:
    """A metric between every two datasets. `table["a", "b"]` is one `Cell`.

    Attributes:
        names: The names of the datasets, in the order given.
        metric: The name of the metric.
        rows: The size of every sample that was compared.
        encoder: The encoder, whether given or chosen; None for vectors.
        cells: All cells, in row-major order. `pandas.DataFrame(table.cells)` gives a table in long format.

    Example:
        >>> rows = np.random.default_rng(0).normal(size=(3, 40, 2))
        >>> table = matrix({"a": rows[0], "b": rows[1] + 1, "c": rows[2] + 9})
        >>> table.values.shape, table.higher_is_closer, table.closest("a")
        ((3, 3), False, ['b', 'c'])
    """

    names: tuple[str, ...]
    metric: str
    rows: int
    encoder: Encoder | None
    cells: tuple[Cell, ...]

    def __getitem__(self, pair: tuple[str, str]) -> Cell:
        for name in pair:
            if name not in self.names:
                raise KeyError(f"There is no dataset {name!r}. The datasets are {', '.join(self.names)}.")
        row, column = map(self.names.index, pair)
        return self.cells[row * len(self.names) + column]

    @property
    def values(self) -> np.ndarray:
        """The cells' values, as a symmetric array of shape (datasets, datasets)."""
        return np.reshape([cell.value for cell in self.cells], (len(self.names), -1))

    @property
    def higher_is_closer(self) -> bool:
        return self.metric in HIGHER_IS_CLOSER

    def closest(self, name: str) -> list[str]:
        """Return the names of the other datasets, from the closest to `name` to the farthest."""
        others = [other for other in self.names if other != name]
        return sorted(others, key=lambda other: self[name, other].value, reverse=self.higher_is_closer)


@dataclass(frozen=True)
class _Subset:
    """The rows of one dataset from which its samples are drawn.

    Attributes:
        vectors: Shape (n, dimensions).
        group_ids: Shape (n,). Dependent rows share an id.
        orders: One random order of the n rows for each draw.
    """

    vectors: np.ndarray
    group_ids: np.ndarray
    orders: list[np.ndarray]


def matrix(
    datasets: Mapping[str, Iterable[object]],
    metric: str = "wasserstein",
    *,
    encoder: Encoder | None = None,
    device: str | int | None = None,
    rows: int = DEFAULT_ROWS,
    draws: int = DEFAULT_DRAWS,
    seed: int = DEFAULT_SEED,
) -> Matrix:
    """Compare every two datasets, and each with itself.

    The metrics depend on sample size, so all cells compare samples of one size. Each cell is the mean over `draws`
    random pairs of samples. The diagonal compares two disjoint samples of one dataset.

    Args:
        datasets: Two or more datasets, by name. Each holds texts, text pairs or vectors.
        metric: "wasserstein", "cosine", "jsd" or "mauve".
        encoder: As for the metrics. At most 3 x `rows` texts of a dataset are encoded, each only once.
        device: As for the metrics.
        rows: The size of a sample. It is capped at a third of the smallest dataset.
        draws: The number of pairs of samples for each cell. More make the intervals slightly narrower.
        seed: The seed of all random choices.

    >>> line = np.linspace(0, 1, 60)[:, None]
    >>> table = matrix({"here": line, "far": line + 9, "near": line + 1})
    >>> table.closest("here"), table.rows, round(table["here", "far"].value)
    (['near', 'far'], 20, 9)
    """
    require_integer("rows", rows, _MIN_ROWS, MAX_ROWS)
    require_integer("draws", draws, 2, MAX_DRAWS)
    validate_options(metric, rows, rows, permutations=0, seed=seed, paper=False)
    samples = _validate_datasets(datasets)
    names = tuple(samples)

    # One generator per dataset makes its draws independent of the other datasets and of their order.
    rngs = {name: np.random.default_rng([seed, zlib.crc32(name.encode())]) for name in names}
    group_ids = {}
    for name in names:
        samples[name], group_ids[name] = _subsample_observations(samples[name], _SAMPLES_PER_SUBSET * rows, rngs[name])
    sample_size = _choose_sample_size({name: len(samples[name]) for name in names})

    encoder = choose_encoder(list(samples.values()), encoder)
    subsets = {
        name: _Subset(vectors, group_ids[name], [_shuffle_groups(group_ids[name], rngs[name]) for _ in range(draws)])
        for name, vectors in zip(names, embed_samples(list(samples.values()), encoder, device), strict=True)
    }

    estimates = {}
    pairs = list(combinations_with_replacement(sorted(names), 2))
    with track_progress(len(pairs), "Comparing", " pairs") as stage:
        for first, second in pairs:
            estimate = _estimate_cell(metric, subsets[first], subsets[second], sample_size, seed)
            estimates[first, second] = estimates[second, first] = estimate
            stage.update()
    cells = tuple(Cell(first, second, *estimates[first, second]) for first in names for second in names)
    return Matrix(names, metric, sample_size, encoder, cells)


def _validate_datasets(datasets: Mapping[str, Iterable[object]]) -> dict[str, Samples]:
    if not isinstance(datasets, Mapping) or not all(isinstance(name, str) for name in datasets):
        raise ParameterTypeError(
            t"{Parameter('datasets')} must map names to datasets, as in {{'train': train_texts, 'test': test_texts}}."
        )
    if not 2 <= len(datasets) <= MAX_DATASETS:
        raise ValueError(f"A matrix compares 2 to {MAX_DATASETS} datasets; got {len(datasets)}.")
    # The backticks keep a dataset's name from being reported as the name of a parameter.
    samples = {name: as_samples(data, f"`{name}`") for name, data in datasets.items()}
    first, *others = samples
    for name in others:
        require_same_kind(samples[name], f"`{name}`", samples[first], f"`{first}`")
    return samples


def _subsample_observations(sample: Samples, max_rows: int, rng: np.random.Generator) -> tuple[Samples, np.ndarray]:
    """Return up to `max_rows` random rows of `sample` without its retries, and the group id of each."""
    row_ids = number_distinct_rows(sample)
    pair_groups = group_pairs_by_shared_text(sample) if isinstance(sample, list) else None
    observations = PooledObservations.from_rows(row_ids, np.ones(len(sample), bool), pair_groups)
    selected = rng.permutation(len(observations.rows))[:max_rows]
    first_indices = np.unique(row_ids, return_index=True)[1]
    return take_samples(sample, first_indices[observations.rows[selected]]), observations.unit_ids[selected]


def _choose_sample_size(subset_sizes: dict[str, int]) -> int:
    smallest = min(subset_sizes, key=subset_sizes.__getitem__)
    min_size = _SAMPLES_PER_SUBSET * _MIN_ROWS
    if subset_sizes[smallest] < min_size:
        raise ValueError(
            f"A matrix needs at least {min_size} distinct rows in each dataset, but `{smallest}` "
            f"has {subset_sizes[smallest]}. Add rows, or leave it out."
        )
    return subset_sizes[smallest] // _SAMPLES_PER_SUBSET


def _shuffle_groups(group_ids: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random order of the rows in which each group is contiguous."""
    return np.argsort(rng.permutation(group_ids.max() + 1)[group_ids], kind="stable")


def _estimate_cell(
    metric: str, first: _Subset, second: _Subset, sample_size: int, seed: int
) -> tuple[float, tuple[float, float], float]:
    """Return the mean value over the draws, its 95% interval, and the mean baseline.

    If each of R draws takes a fraction f of the subset, and their values have the variance s^2, the mean has the
    variance s^2 (1 / R + f / (1 - f)). The first term is the Monte Carlo error, and the second the sampling error of
    the subset, by the delete-d jackknife (Shao and Wu, 1989).
    """
    values, baselines = [], []
    for first_order, second_order in zip(first.orders, second.orders, strict=True):
        # On the diagonal both orders are the same, and its two ends have no row or group in common.
        first_rows, second_rows = first_order[:sample_size], second_order[-sample_size:]
        result = compute_vector_metric(
            metric,
            first.vectors[first_rows],
            second.vectors[second_rows],
            groups=np.concatenate([first.group_ids[first_rows], second.group_ids[second_rows]]),
            seed=seed,
            permutations=1,
            with_p_value=False,
        )
        values.append(result[metric])
        baselines.append(result[f"{metric}_baseline"])
    drawn_fraction = sample_size * (2 if first is second else 1) / min(len(first.vectors), len(second.vectors))
    standard_error = np.std(values, ddof=1) * np.sqrt(1 / len(values) + drawn_fraction / (1 - drawn_fraction))
    margin = float(stdtrit(len(values) - 1, 0.975) * standard_error)
    value = float(np.mean(values))
    min_value, max_value = load_metric_class(metric).bounds
    return value, (max(min_value, value - margin), min(max_value, value + margin)), float(np.mean(baselines))
