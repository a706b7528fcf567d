"""Select the rows of a pool that are closest to a target sample in Wasserstein distance.

Each selected row receives an equal share of the target's mass. So the target is divided into `count` cells of equal
mass, as in a free-support Wasserstein barycentre (Cuturi and Doucet, 2014), and each cell gets the unselected row
nearest to its median. The exact problem is capacitated k-median, which is NP-hard.
"""

from collections.abc import Iterable

import numpy as np
import scipy.sparse

from ood_gate import encoders
from ood_gate.encoders import Encoder
from ood_gate.exceptions import Parameter, ParameterError
from ood_gate.metrics.distances import MAX_SEED, require_integer
from ood_gate.metrics.distances.geometry import compute_scale
from ood_gate.metrics.distances.transport import compute_transport_plan
from ood_gate.metrics.embedding import choose_encoder
from ood_gate.utils.batching import iter_slices
from ood_gate.utils.progress import track_progress
from ood_gate.utils.samples import Samples, is_blank, take_samples
from ood_gate.utils.validation import as_samples, require_same_kind

_TARGET_ROW_RANGE = (5_000, 20_000)  # a larger target is subsampled to `count` rows, within this range
_MEAN_ITERATIONS, _MEDIAN_ITERATIONS = 4, 4
_MAX_BLOCK_BYTES = 400_000_000
_ROW_BATCH_SIZE = 8_192


def select_rows(
    source: Iterable[object],
    target: Iterable[object],
    count: int,
    *,
    encoder: Encoder | None = None,
    device: str | int | None = None,
    seed: int = 0,
) -> list[int]:
    """Return the ascending indices of `count` rows of `source` that together lie close to `target`.

    They cover the target in its own proportions, which approximately minimizes the Wasserstein distance to it.

    Args:
        source: The pool to select from: texts, text pairs or vectors.
        target: A sample of the data that the rows are for, in the same form. It needs no labels.
        count: The number of rows to select.
        encoder: As for the metrics.
        device: As for `OODGate`.
        seed: The seed of all random choices.

    Example:
        >>> pool = [[0.0], [0.1], [5.0], [9.9], [10.0], [20.0]]
        >>> select_rows(pool, target=[[0.1], [0.1], [9.9], [9.9]], count=2)
        [1, 3]
    """
    source_samples, target_samples = as_samples(source, "source"), as_samples(target, "target")
    require_same_kind(target_samples, "target", source_samples, "source")
    source_indices, target_indices = (
        _find_nonblank_rows(source_samples, "source"),
        _find_nonblank_rows(target_samples, "target"),
    )
    require_integer("count", count, 1, len(source_indices))
    require_integer("seed", seed, 0, MAX_SEED)
    target_indices = np.random.default_rng(seed).permutation(target_indices)[: np.clip(count, *_TARGET_ROW_RANGE)]
    target_samples = take_samples(target_samples, target_indices)
    if (encoder := choose_encoder([source_samples, target_samples], encoder)) is not None:
        model = encoders.load(encoder, precision="int8", device=device)
        source_samples = model.embed([*take_samples(source_samples, source_indices)])
        target_samples = model.embed([*target_samples])
    centres = np.asarray(target_samples, np.float64)
    if count < len(centres):
        centres = _quantize_points(centres, int(count))
    return np.sort(source_indices[_match_rows(np.asarray(source_samples), centres, count)]).tolist()


def _find_nonblank_rows(samples: Samples, name: str) -> np.ndarray:
    if isinstance(samples, np.ndarray):
        return np.arange(len(samples))
    indices = np.flatnonzero([not is_blank(text) for text in samples])
    if not len(indices):
        raise ParameterError(t"Every row of {Parameter(name)} is blank. Pass at least one text.")
    return indices


def _quantize_points(points: np.ndarray, count: int) -> np.ndarray:
    """Return the (count, dimensions) medians of cells of equal mass. `points` must be in random order.

    Lloyd's iterations alternate with exact transport. The last ones take Weiszfeld's step towards the geometric median,
    since the mean of a cell that spans two clusters lies in neither.
    """
    centres = points[:count]
    supply, demand = np.full(count, float(len(points))), np.full(len(points), float(count))
    for iteration in range(_MEAN_ITERATIONS + _MEDIAN_ITERATIONS):
        plan = compute_transport_plan(centres, points, supply, demand)
        if not plan.cost:
            break
        weights = plan.masses
        if iteration >= _MEAN_ITERATIONS:
            weights = weights / np.maximum(plan.distances / plan.distances.max(), 1e-9)
        matrix = scipy.sparse.csr_array((weights, (plan.source_indices, plan.target_indices)), (count, len(points)))
        centres = matrix @ points / matrix.sum(axis=1)[:, None]
    return centres


def _match_rows(rows: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of `count` of `rows`. Each of `centres` in turn selects its quota of the nearest others.

    `rows` is not copied. Distances are computed around the centres' mean, so that float32 suffices at any offset.
    """
    origin = centres.mean(axis=0)
    scale = compute_scale(centres - origin, rows[:_ROW_BATCH_SIZE] - origin)
    offsets = ((centres - origin) / scale).astype(rows.dtype)
    quotas = count // len(centres) + (np.arange(len(centres)) < count % len(centres))
    origin, selected = origin.astype(rows.dtype), np.zeros(0, np.int64)
    with track_progress(count, "Selecting") as stage:
        for block in iter_slices(len(centres), max(1, _MAX_BLOCK_BYTES // rows[:, 0].nbytes)):
            costs = np.empty((len(offsets[block]), len(rows)), rows.dtype)
            for batch in iter_slices(len(rows), _ROW_BATCH_SIZE):
                points = (rows[batch] - origin) / scale
                costs[:, batch] = np.vecdot(points, points) / 2 - offsets[block] @ points.T
            for centre_costs, quota in zip(costs, quotas[block].tolist(), strict=True):
                centre_costs[selected] = np.nan  # which is sorted last
                selected = np.concatenate([selected, centre_costs.argpartition(quota - 1)[:quota]])
                stage.update(quota)
    return selected
