import numpy as np
from support import make_normal_vectors

from ood_gate import OODGate


def test_overlapping_classes_of_unequal_size_raise_no_alarm():
    """Unless a reference row is left out of its class's centroid, a small class attracts only its own rows."""
    gate = OODGate().fit(make_normal_vectors(200, 768), np.arange(200) < 15)
    assert not gate.timeline(make_normal_vectors(1000, 768, seed=1)).is_shifted
