import evaluate
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from support import BANKING, FILMS, make_normal_vectors

from ood_gate.metrics.distances import HIGHER_IS_CLOSER, METRICS, compute_vector_metric, wasserstein


def compute_per_row(name, references, predictions):
    result = compute_vector_metric(name, references, predictions, permutations=0, per_row=True)
    return result[name], np.array(result[f"{name}_per_row"])


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("seed", range(5))
def test_mean_is_the_value_and_follows_the_order_of_the_rows(name, seed):
    rng = np.random.default_rng(seed)
    points = make_normal_vectors(60, seed=seed)
    references, predictions = (points[rng.integers(start, start + 40, rng.integers(5, 90))] for start in (0, 20))
    value, per_row = compute_per_row(name, references, predictions)
    assert value == compute_vector_metric(name, references, predictions, permutations=0)[name]
    assert per_row.mean() == pytest.approx(value)
    order = rng.permutation(len(predictions))
    np.testing.assert_allclose(compute_per_row(name, references[::-1], predictions[order])[1], per_row[order])


@pytest.mark.parametrize("name", METRICS)
def test_equal_samples_have_no_far_row(name):
    vectors = make_normal_vectors(30)
    value, per_row = compute_per_row(name, vectors, vectors)
    assert per_row.mean() == pytest.approx(value)


@pytest.mark.parametrize("row_count", [7, 400])
def test_wasserstein_matches_the_hungarian_method(row_count):
    references, predictions = make_normal_vectors(row_count), make_normal_vectors(row_count, seed=1) + 0.3
    costs = cdist(predictions, references)
    expected = costs[linear_sum_assignment(costs)]
    np.testing.assert_allclose(compute_per_row("wasserstein", references, predictions)[1], expected, rtol=1e-6)


def test_cosine_matches_scipy():
    references, predictions = make_normal_vectors(20), make_normal_vectors(9, seed=1)
    expected = 1 - cdist(predictions, references, "cosine").mean(axis=1)
    np.testing.assert_allclose(compute_per_row("cosine", references, predictions)[1], expected)


def test_estimated_wasserstein_still_singles_out_the_far_rows(monkeypatch):
    monkeypatch.setattr(wasserstein, "MAX_EXACT_PAIRS", 100)
    monkeypatch.setattr(wasserstein, "_MAX_BLOCK_ROWS", 70)
    predictions = make_normal_vectors(200, seed=1) + 9 * (np.arange(200) < 10)[:, None]
    value, per_row = compute_per_row("wasserstein", make_normal_vectors(300), predictions)
    assert per_row.mean() == pytest.approx(value)
    assert per_row[:10].min() > 3 * per_row[10:].max()


@pytest.mark.parametrize("name", METRICS)
def test_texts_on_another_topic_are_the_farthest(name):
    metric = evaluate.load(f"oodsim/{name}")
    result = metric.compute(references=FILMS[:80], predictions=FILMS[80:] + BANKING[:15], per_row=True)
    distances = np.array(result[f"{name}_per_row"]) * (-1 if name in HIGHER_IS_CLOSER else 1)
    assert np.median(distances[40:]) > np.quantile(distances[:40], 0.8)


def test_paper_configuration_rejects_per_row():
    with pytest.raises(ValueError, match="needs every prediction"):
        evaluate.load("oodsim/cosine", "paper").compute(references=FILMS, predictions=BANKING, per_row=True)
