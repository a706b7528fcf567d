from support import make_normal_vectors

from ood_gate import OODGate
from ood_gate.analysis.comparison import compare_samples

TRAIN = make_normal_vectors(100)


def test_findings_match_gate_compare():
    gate, new = OODGate().fit(TRAIN), make_normal_vectors(40, seed=1) + 0.7
    findings, shift = compare_samples(gate, new, with_metrics=False), gate.compare(new)
    assert findings.drift == shift
    assert findings.verdicts == shift.verdicts


def test_skipped_metric_names_the_sample():
    new = make_normal_vectors(40, seed=1)
    new[3] = 0
    metrics = compare_samples(TRAIN, new).metrics
    assert "the new sample" in metrics.skipped["cosine"]
    assert "cosine" not in metrics.values
    assert "wasserstein" in metrics.values
