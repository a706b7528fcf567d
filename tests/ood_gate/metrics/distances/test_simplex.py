import os
import subprocess
import sys
import warnings

import pytest
from metric_support import compute_value
from support import make_normal_vectors

from ood_gate.metrics.distances import simplex

X, Y = make_normal_vectors(100), make_normal_vectors(100, seed=1)


def test_unconverged_solution_raises(monkeypatch):
    solve = simplex.lp.emd
    monkeypatch.setattr(simplex.lp, "emd", lambda *args, **options: solve(*args, **options | {"numItermax": 5}))
    with pytest.raises(RuntimeError, match="no optimal plan"), pytest.warns(UserWarning, match="numItermax"):
        compute_value("wasserstein", X, Y)


def test_solver_leaves_warning_filters_unchanged(monkeypatch):
    """The filters are global, so a temporary change affects other threads, and overlapping changes become permanent."""
    solve, filters_during_solve = simplex.lp.emd, []

    def record_filters(*args, **options):
        filters_during_solve.append(list(warnings.filters))
        return solve(*args, **options)

    monkeypatch.setattr(simplex.lp, "emd", record_filters)
    with warnings.catch_warnings(action="error"):
        compute_value("wasserstein", X, Y)
        assert filters_during_solve == [warnings.filters]


@pytest.mark.model
@pytest.mark.subprocess
def test_metrics_survive_fork_and_leave_pot_backends_enabled():
    script = """
import multiprocessing, os, sys, numpy as np
from ood_gate.metrics.distances import METRICS, compute_vector_metric

def compute_results():
    x, y = np.random.default_rng(0).normal(size=(2, 600, 64))
    return [compute_vector_metric(name, x, y, permutations=19) for name in METRICS]

expected = compute_results()
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(compute_results).get(timeout=60) == expected
assert not {"torch", "faiss", "sklearn", "ot"} & set(sys.modules)
assert not any(name.startswith("POT_") for name in os.environ)

import ot, torch
assert ot.emd2([], [], torch.ones(2, 2)) == 1
assert compute_results() == expected
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"OMP_NUM_THREADS": "2"})
