import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from scipy.stats import wasserstein_distance_nd
from support import BANKING, FILMS, make_normal_vectors

from ood_gate import select_rows, selection
from ood_gate.metrics.distances import compute_vector_metric

_CENTRES = np.array([[-10.0, 0], [0, 0], [10, 0], [0, 30]])


def make_clusters(row_counts, seed=0):
    clusters = np.repeat(np.arange(len(row_counts)), row_counts)
    return _CENTRES[clusters] + make_normal_vectors(len(clusters), 2, seed), clusters


def compute_distance(first, second):
    return compute_vector_metric("wasserstein", first, second, permutations=0)["wasserstein"]


@pytest.mark.parametrize("count", [5, 20, 100, 250])
def test_selection_has_the_proportions_of_the_target_and_skips_its_empty_centre(count):
    (source, clusters), (target, _) = make_clusters([300] * 4), make_clusters([80, 0, 20], seed=1)
    indices = select_rows(source, target, count)
    assert indices == sorted(set(indices))
    np.testing.assert_allclose(np.bincount(clusters[indices], minlength=4) / count, [0.8, 0, 0.2, 0], atol=0.03)


def test_selection_is_near_the_optimum_of_an_exhaustive_search():
    ratios = []
    for seed in range(4):
        source, target = make_normal_vectors(9, 2, seed), make_normal_vectors(12, 2, seed + 10)
        best = min(compute_distance(source[[*indices]], target) for indices in combinations(range(9), 3))
        ratios.append(wasserstein_distance_nd(source[select_rows(source, target, 3)], target) / best)
    assert min(ratios) > 1 - 1e-6
    assert np.mean(ratios) < 1.1


@pytest.mark.parametrize(("offset", "scale"), [(0, 1), (1e9, 1), (0, 1e-25)])
def test_pool_that_contains_the_target_gives_those_rows(offset, scale):
    source = make_normal_vectors(500) * scale + offset
    assert select_rows(source, source[::10], 50) == list(range(0, 500, 10))


@pytest.mark.parametrize("count", [1, 7, 30])
def test_equal_rows_are_selected_once_each(count):
    assert len(set(select_rows(np.ones((30, 4)), np.ones((9, 4)), count))) == count


def test_pool_is_not_copied(monkeypatch):
    monkeypatch.setattr(selection, "_MAX_BLOCK_BYTES", 4_000_000)
    source = np.random.default_rng(0).standard_normal((100_000, 128), np.float32)
    tracemalloc.start()
    select_rows(source, source[:20], 40)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < source.nbytes / 2


def test_texts_are_selected_by_topic():
    pool = [*FILMS, "", *BANKING[:30]]
    assert {pool[index] for index in select_rows(pool, [*BANKING[30:], "", " "], 10)} <= set(BANKING)


def test_blank_rows_are_never_selected():
    assert select_rows(["", *FILMS[:3], " "], BANKING, 3, encoder="fast") == [1, 2, 3]


@pytest.mark.parametrize(
    ("source", "target", "count", "message"),
    [
        (FILMS, BANKING, 0, "`count` must be an integer from 1 to 120"),
        (FILMS, BANKING, 121, "`count` must be an integer from 1 to 120"),
        (FILMS, BANKING, 0.5, "`count` must be an integer"),
        (FILMS, [[1.0, 2.0]], 1, "vectors of length 2 in `target`, but texts in `source`"),
        (FILMS, ["", " "], 1, "Every row of `target` is blank"),
    ],
)
def test_invalid_arguments_are_rejected(source, target, count, message):
    with pytest.raises(ValueError, match=message):
        select_rows(source, target, count)
