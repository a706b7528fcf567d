"""The properties that `compute_vector_metric` has for every metric: invariances, baselines and p-values."""

import numpy as np
import pytest
from support import make_normal_vectors

from ood_gate.metrics.distances import METRICS, compute_vector_metric


def compute_p_value(name, x, y, **options):
    return compute_vector_metric(name, x, y, **options)[f"{name}_p_value"]


def make_clustered_vectors(row_count, seed):
    """Sample from a fixed mixture of 12 Gaussians in 48 dimensions, which resembles embeddings."""
    rng = np.random.default_rng(seed)
    centres = make_normal_vectors(12, 48, seed=10**6)
    return centres[rng.integers(12, size=row_count)] + rng.normal(size=(row_count, 48))


def add_retries(vectors, seed):
    return np.repeat(vectors, np.random.default_rng(seed).integers(2, 4, len(vectors)), axis=0)


def add_frequent_duplicate(vectors):
    """Append copies of one fixed vector, as a tenth of the result."""
    return np.concatenate([vectors, np.tile(make_clustered_vectors(1, seed=10**5), (len(vectors) // 9, 1))])


@pytest.mark.parametrize(("name", "expected"), [("wasserstein", 0), ("jsd", 0), ("mauve", 1)])
@pytest.mark.parametrize("vectors", [make_normal_vectors(60), np.ones((30, 4))], ids=["distinct", "constant"])
def test_identical_samples_give_optimum_without_output(name, expected, vectors, capfd, recwarn):
    result = compute_vector_metric(name, vectors, vectors[::-1].copy())
    assert result[name] == pytest.approx(expected, abs=1e-9)
    assert result[f"{name}_p_value"] > 0.9
    assert capfd.readouterr() == ("", "")
    assert not recwarn.list


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("has_groups", [False, True])
def test_result_is_independent_of_row_and_sample_order(name, has_groups):
    x = add_frequent_duplicate(make_clustered_vectors(90, seed=0))
    y = add_retries(make_clustered_vectors(40, seed=1), seed=2)
    groups = np.random.default_rng(0).integers(40, size=len(x) + len(y))
    forward = compute_vector_metric(name, x, y, groups=groups if has_groups else None)
    backward = compute_vector_metric(name, y[::-1], x[::-1], groups=99 - groups[::-1] if has_groups else None)
    assert forward == pytest.approx(backward, rel=1e-12)


@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize(("scale", "dtype"), [(1e-25, np.float32), (1e-200, float), (1e14, np.float32)])
def test_scale_changes_only_wasserstein_units(name, scale, dtype):
    x, y = make_clustered_vectors(80, seed=0), make_clustered_vectors(60, seed=1) + 0.3
    expected = compute_vector_metric(name, x, y)
    if name == "wasserstein":
        expected |= {key: expected[key] * scale for key in ("wasserstein", "wasserstein_baseline")}
    result = compute_vector_metric(name, (x * scale).astype(dtype), (y * scale).astype(dtype))
    assert result == pytest.approx(expected, rel=1e-4, abs=0)


@pytest.mark.statistical
@pytest.mark.parametrize("name", METRICS)
def test_baseline_and_p_value_are_calibrated_without_shift(name):
    results = []
    for seed in range(60):
        x, y = make_normal_vectors(60, seed=seed), make_normal_vectors(40, seed=seed + 99)
        results.append(list(compute_vector_metric(name, x, y, permutations=39, seed=seed).values()))
    values, baselines, p_values = np.array(results).T
    assert p_values.min() > 0
    assert np.mean(p_values <= 0.1) <= 0.2
    assert np.mean(p_values <= 0.5) >= 0.25
    assert abs(values.mean() - baselines.mean()) < values.std() / 2


@pytest.mark.parametrize("name", METRICS)
def test_mean_shift_gets_minimum_p_value(name):
    assert compute_p_value(name, make_normal_vectors(60), make_normal_vectors(40, seed=1) + 1) == 0.005


@pytest.mark.statistical
@pytest.mark.parametrize("name", METRICS)
def test_retries_and_shared_frequent_duplicate_are_no_shift(name):
    p_values = []
    for seed in range(40):
        x, y = make_clustered_vectors(90, seed), make_clustered_vectors(72, seed + 500)
        for references, predictions in [(x, y), (add_frequent_duplicate(x), add_frequent_duplicate(y))]:
            p_values.append(compute_p_value(name, references, add_retries(predictions, seed), permutations=39))
    assert np.mean(np.array(p_values) <= 0.05) <= 0.1


@pytest.mark.parametrize("name", METRICS)
def test_shift_is_detected_despite_duplicates(name):
    x, y = make_clustered_vectors(400, seed=0), make_clustered_vectors(360, seed=1)
    assert compute_p_value(name, x, add_frequent_duplicate(y)) <= 0.05
    assert compute_p_value(name, x, add_retries(add_frequent_duplicate(y), seed=0)) <= 0.05
    assert compute_p_value(name, x, add_retries(y[:80] + 1, seed=0)) <= 0.05
    assert compute_p_value(name, np.repeat(x[:1], 30, axis=0), np.repeat(y[:1], 30, axis=0)) <= 0.05


def test_baseline_accounts_for_retries():
    results = []
    for seed in range(10):
        x, y = make_clustered_vectors(150, seed), add_retries(make_clustered_vectors(50, seed + 99), seed)
        results.append(list(compute_vector_metric("wasserstein", x, y, with_p_value=False).values()))
    values, baselines = np.array(results).T
    assert values.mean() == pytest.approx(baselines.mean(), rel=0.02)


@pytest.mark.statistical
def test_groups_control_false_alarms_on_clustered_rows():
    def compute_alarm_rate(groups):
        p_values = []
        for seed in range(20):
            centres = np.repeat(make_normal_vectors(20, seed=seed), 10, axis=0)
            x, y = np.split(centres + 0.1 * make_normal_vectors(200, seed=seed + 50), 2)
            p_values.append(compute_p_value("wasserstein", x, y, groups=groups))
        return np.mean(np.array(p_values) <= 0.05)

    assert compute_alarm_rate(np.arange(200) // 10) <= 0.15
    assert compute_alarm_rate(None) > 0.8
