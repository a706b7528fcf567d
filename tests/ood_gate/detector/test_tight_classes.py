import numpy as np
import pytest
from support import compute_flagged_fraction, make_normal_vectors

from ood_gate import OODGate


def sample_tight_classes(centres, row_count, seed):
    return np.random.default_rng(seed).choice(centres, row_count) + 0.05 * make_normal_vectors(row_count, 32, seed)


@pytest.mark.parametrize("row_count", [300, 1000, 4000])
def test_tight_classes_are_not_near_duplicates(row_count):
    centres = make_normal_vectors(40, 32, 9)
    gate = OODGate().fit(sample_tight_classes(centres[:20], row_count, 0))
    assert compute_flagged_fraction(gate, sample_tight_classes(centres[20:], 300, 1)) > 0.97
    assert compute_flagged_fraction(gate, sample_tight_classes(centres[:20], 300, 2)) < 0.11
