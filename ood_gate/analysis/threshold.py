"""The distance at which a gate's verdict changes."""

import numpy as np

from ood_gate.stats.conformal import Calibration


def compute_flag_threshold(calibration_distances: np.ndarray, alpha: float) -> float:
    """Return the largest of the sorted `calibration_distances` whose conformal p-value exceeds `alpha`.

    A gate flags exactly the inputs that are farther than this.

    >>> compute_flag_threshold(np.arange(1.0, 100.0), 0.05)
    95.0
    """
    row_count = len(calibration_distances)
    calibration = Calibration(calibration_distances, np.ones(row_count, int), np.arange(row_count), blank_count=0)
    return float(calibration_distances[calibration.compute_p_values(calibration_distances) > alpha].max())
