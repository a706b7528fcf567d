"""Counts of the keys in a sliding window over a stream."""

from collections import Counter, deque

import numpy as np

from ood_gate.stats.change_detection import StateArrays
from ood_gate.stats.observations import MAX_RETRIES, compute_design_effect

WINDOW_SIZE = 2_000


class KeyWindow:
    """A sliding window of `WINDOW_SIZE` keys. `counts` has the copies of each key in it."""

    def __init__(self) -> None:
        self._keys: deque[int] = deque()
        self.counts: Counter[int] = Counter()
        self._count_histogram: Counter[int] = Counter()

    def add(self, key: int) -> int:
        """Append `key`, and return its count."""
        if len(self._keys) == WINDOW_SIZE:
            self._change_count(self._keys.popleft(), -1)
        self._keys.append(key)
        self._change_count(key, 1)
        return self.counts[key]

    def get_age(self, key: int) -> int:
        """Return how many keys have arrived since the oldest copy of `key`."""
        return len(self._keys) - 1 - self._keys.index(key)

    @property
    def design_effect(self) -> float:
        """Kish's design effect of the keys that have at most `MAX_RETRIES` copies."""
        counts = np.arange(1, MAX_RETRIES + 1)
        return compute_design_effect(counts, np.array([self._count_histogram[count] for count in counts.tolist()]))

    @property
    def arrays(self) -> StateArrays:
        return {"keys": np.fromiter(self._keys, np.int64)}

    @arrays.setter
    def arrays(self, arrays: StateArrays) -> None:
        self._keys = deque(arrays["keys"][-WINDOW_SIZE:].tolist())
        self.counts = Counter(self._keys)
        self._count_histogram = Counter(self.counts.values())

    def _change_count(self, key: int, change: int) -> None:
        self._count_histogram[self.counts[key]] -= 1
        self.counts[key] += change
        self._count_histogram[self.counts[key]] += 1
        if not self.counts[key]:
            del self.counts[key]
