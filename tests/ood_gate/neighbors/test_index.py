"""`MAX_EXACT_POINTS` is lowered, so that a gate with an inverted file can be compared with an exhaustive one."""

import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor

import cloudpickle
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support import make_normal_vectors

from ood_gate import OODGate
from ood_gate.gate import get_state
from ood_gate.neighbors import index
from ood_gate.neighbors.exact import ExactScan

CENTRES = 2 * make_normal_vectors(40, seed=7)


def make_clustered_vectors(row_count, seed):
    clusters = np.random.default_rng(seed).choice(len(CENTRES), row_count)
    return CENTRES[clusters] + make_normal_vectors(row_count, seed=seed)


TRAIN, NEW = make_clustered_vectors(8000, 0), make_clustered_vectors(2000, 1)


def compute_neighbor_scores(gate):
    detector = get_state(gate).detector
    return detector.decompose_distances(detector.score(NEW))["neighbours"]


@pytest.fixture(scope="module")
def ivf_gate():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "MAX_EXACT_POINTS", 1000)
        gate = OODGate().fit(TRAIN)
    assert len(get_state(gate).detector.training_index.index.cells.centres) == 31
    return gate


@pytest.fixture(scope="module")
def ivf_verdicts(ivf_gate):
    return ivf_gate.check(NEW)


def test_ivf_scores_match_exact_scores(ivf_gate):
    assert np.corrcoef(compute_neighbor_scores(ivf_gate), compute_neighbor_scores(OODGate().fit(TRAIN)))[0, 1] > 0.999


def test_ivf_gate_false_alarm_rate_is_alpha(ivf_verdicts):
    assert 0.03 < np.mean([verdict.is_ood for verdict in ivf_verdicts]) < 0.07


def test_ivf_gate_explains_with_true_nearest_neighbors(ivf_gate):
    expected = cdist(NEW[:1], TRAIN)[0].argsort()[:5].tolist()
    assert [neighbor.position for neighbor in ivf_gate.explain(NEW[0]).neighbours] == expected


def test_ivf_gate_distinguishes_rows_of_distant_cluster(monkeypatch):
    monkeypatch.setattr(index, "MAX_EXACT_POINTS", 1000)
    train = make_normal_vectors(3000, 2) + 500 * np.resize([1, -1, *[0] * 8], 3000)[:, None]
    gate = OODGate().fit(train)
    assert [gate.explain(row).neighbours[0].position for row in train[:50]] == list(range(50))


def test_ivf_verdict_is_independent_of_batch(ivf_gate, ivf_verdicts):
    assert [ivf_gate.check(row[None])[0] for row in NEW[:100]] == ivf_verdicts[:100]


def test_ivf_gate_flags_huge_vector_with_finite_distance(ivf_gate):
    (verdict,) = ivf_gate.check(1e12 * NEW[:1])
    assert verdict.is_ood
    assert np.isfinite(verdict.distance)


def test_ivf_verdicts_survive_saving(ivf_gate, ivf_verdicts, tmp_path):
    ivf_gate.save_pretrained(tmp_path)
    assert OODGate.from_pretrained(tmp_path).check(NEW) == ivf_verdicts


def test_ivf_verdicts_survive_pickling(ivf_gate, ivf_verdicts):
    assert cloudpickle.loads(cloudpickle.dumps(ivf_gate)).check(NEW) == ivf_verdicts


@pytest.mark.subprocess
def test_ivf_gate_runs_in_forked_worker(ivf_gate, ivf_verdicts):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(ivf_gate.check, [NEW]).get(60) == ivf_verdicts


def test_concurrent_prepare_builds_backend_once(monkeypatch):
    builds = []

    def build_slowly(batches):
        builds.append(batches)
        time.sleep(0.05)
        return ExactScan(batches)

    monkeypatch.setattr(index, "ExactScan", build_slowly)
    unprepared_index = index.Index.fit(TRAIN[:100].astype(np.float32))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: unprepared_index.prepare(), range(8)))
    assert len(builds) == 1
