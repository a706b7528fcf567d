from dataclasses import replace

import numpy as np
from support import BANKING_TEXT, FILM_TEXT, FILMS

from ood_gate.detector import ScoredBatch
from ood_gate.gate import get_state


def test_take_keeps_windows_aligned_with_rows(film_gate):
    detector = replace(get_state(film_gate).detector, segmenter=None)
    scored = detector.score([FILM_TEXT, " ".join(FILMS[:40]), BANKING_TEXT, " ".join(FILMS[40:100])])
    assert scored.batch.windows.window_counts.max() > 1
    indices = np.array([3, 0, 1, 3])
    selected = ScoredBatch.concatenate([scored.take(indices[:1]), scored.take(indices[1:])])
    assert selected.to_verdicts(0.05) == [scored.to_verdicts(0.05)[index] for index in indices]
    np.testing.assert_array_equal(detector.ensemble.compute_distances(selected.window_scores), selected.distances)
    np.testing.assert_array_equal(detector.find_neighbors(selected)[0], detector.find_neighbors(scored)[0][indices])
