import subprocess
import sys

import numpy as np
import pytest
from metric_support import compute_value
from scipy.spatial.distance import jensenshannon


@pytest.mark.parametrize("offset", [0, 1e9])
def test_jsd_matches_scipy_on_known_buckets(offset):
    points = np.eye(3) + offset
    x, y = np.repeat(points, [50, 30, 20], axis=0), np.repeat(points, [5, 0, 35], axis=0)
    assert compute_value("jsd", x, y) == pytest.approx(jensenshannon([50, 30, 20], [5, 0, 35], base=2))


def test_mauve_ignores_vector_norms():
    norms = np.linspace(1, 9, 60)[:, None]
    assert compute_value("mauve", norms[:30] * [1, 2, 3], norms[30:] * [1, 2, 3]) == pytest.approx(1)


@pytest.mark.model
@pytest.mark.subprocess
def test_mauve_matches_mauve_text():
    """Run in a subprocess, because mauve-text imports faiss and torch."""
    script = """
import mauve, numpy as np, pytest
from ood_gate.metrics.distances import compute_vector_metric

def compute_mauve(x, y, seed=25):
    return compute_vector_metric("mauve", x, y, permutations=0, seed=seed)["mauve"]

rng = np.random.default_rng(0)
# Two well-separated clusters determine the k-means solution, so the scores must be equal.
x, y = (np.repeat(np.eye(2, 8), counts, axis=0) + rng.normal(0, 0.01, (20, 8)) for counts in ([16, 4], [7, 13]))
assert compute_mauve(x, y) == pytest.approx(mauve.compute_mauve(p_features=x, q_features=y).mauve, abs=1e-9)
for shift in (0, 0.3, 0.6):
    x, y = rng.normal(size=(400, 16)), rng.normal(shift, size=(250, 16))
    expected = np.mean([mauve.compute_mauve(p_features=x, q_features=y, seed=seed).mauve for seed in range(8)])
    assert np.mean([compute_mauve(x, y, seed) for seed in range(8)]) == pytest.approx(expected, abs=0.03)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
