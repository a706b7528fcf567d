import pytest
from support import make_normal_vectors

from ood_gate import OODGate
from ood_gate.analysis.threshold import compute_flag_threshold


@pytest.mark.parametrize(("row_count", "alpha"), [(39, 0.05), (99, 0.29), (99, 0.07), (99, 0.02), (200, 0.5)])
def test_flag_threshold_reproduces_verdicts(row_count, alpha):
    gate = OODGate(alpha=alpha).fit(make_normal_vectors(row_count, 4))
    threshold = compute_flag_threshold(gate.calibration_distances, alpha)
    verdicts = gate.check(1.5 * make_normal_vectors(2_000, 4, seed=1))
    assert [verdict.distance > threshold for verdict in verdicts] == [verdict.is_ood for verdict in verdicts]
