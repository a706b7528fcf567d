"""Migration of each released version of a monitor's state to the next."""

import numpy as np

from ood_gate.drift.stream.window import WINDOW_SIZE
from ood_gate.stats.change_detection import StateArrays
from ood_gate.stats.conformal import Calibration


def migrate_version_1(arrays: StateArrays, initial: StateArrays, calibration: Calibration) -> StateArrays:
    """Convert the `arrays` of version 1 to version 2. `initial` has those of a new monitor on the same gate."""
    migrated = initial | arrays
    for name in ("retries", "groups"):  # version 1 had the latest distinct keys, with their counts
        counts = arrays[f"{name}.copies"]
        scale = min(1, WINDOW_SIZE / max(1, counts.sum()))
        migrated[f"{name}.keys"] = arrays[f"{name}.keys"].repeat(np.ceil(scale * counts).astype(np.int64))
    if calibration.counts.max() > 1:  # its ranks counted each copy of a frequent duplicate; version 2 counts one
        migrated["ranks.larger"] = initial["ranks.larger"]
    return migrated
