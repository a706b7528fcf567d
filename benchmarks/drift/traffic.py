"""A seeded generator of realistic traffic, and the false alarms and power of the drift tests on each kind of it.

Rows are vectors from 20 Gaussian classes, so that a kind can be drawn at any size. A repeated text is a repeated
vector, and a template is a tight cluster.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from ood_gate import OODGate

ALPHA = 0.05
# For each case, the number of logs by (training row count, log row count).
LOG_COUNTS = {
    "unshifted": {(300, 300): 20, (300, 3_000): 6, (3_000, 300): 10, (3_000, 3_000): 3, (30_000, 30_000): 1},
    "training sample": {(300, 300): 2, (3_000, 3_000): 1},
    "10% OOD": {(600, 300): 16},
}
CASES = tuple(LOG_COUNTS)
_DIMENSION_COUNT = 32
_CLASS_COUNT = 20
_ZIPF_TEXT_COUNT = 50_000
_PERIOD_COUNT = 4


@dataclass(frozen=True)
class Traffic:
    """(rows, dimensions) vectors in their order of arrival, and each row's conversation, if there are any."""

    vectors: np.ndarray
    groups: np.ndarray | None = None


class TrafficGenerator:
    """Draws samples from one domain, which `seed` fixes. Each `draw_` method returns `row_count` rows."""

    def __init__(self, seed: int | list[int]) -> None:
        self._rng = np.random.default_rng(seed)
        self._centres = self._draw_noise(_CLASS_COUNT)
        self._replies = 3 * self._draw_noise(1) / 2 + 0.5 * self._draw_noise(20)
        self._templates = self._draw_requests(5)
        # The 200 most frequent texts come from only three classes, as short commands do.
        self._zipf_texts = np.concatenate([self._draw_requests(200, 3), self._draw_requests(_ZIPF_TEXT_COUNT - 200)])

    def draw_tidy(self, row_count: int) -> Traffic:
        return Traffic(self._draw_requests(row_count))

    def draw_zipf_repeats(self, row_count: int) -> Traffic:
        frequencies = 1 / np.arange(1, _ZIPF_TEXT_COUNT + 1)
        return Traffic(self._rng.choice(self._zipf_texts, row_count, p=frequencies / frequencies.sum()))

    def draw_retries(self, row_count: int) -> Traffic:
        """Draw traffic in which a fifth of the requests are sent two to six times."""
        return self._add_retries(self.draw_tidy(row_count))

    def draw_templates(self, row_count: int) -> Traffic:
        """Draw traffic in which 30% of the rows are five templates with random ids."""
        filled = self._rng.choice(self._templates, row_count) + 0.1 * self._draw_noise(row_count)
        return self._mix_with_requests(filled, 0.3)

    def draw_rare_replies(self, row_count: int) -> Traffic:
        """Draw traffic in which each of twenty similar replies is 0.6% of the rows."""
        return self._mix_with_requests(self._rng.choice(self._replies, row_count), 20 * 0.006)

    def draw_conversations(self, row_count: int) -> Traffic:
        """Draw conversations of one to six turns on one subject, whose first turns are offset from the others."""
        groups = np.arange(row_count).repeat(self._rng.integers(1, 7, row_count))[:row_count]
        vectors = self._draw_requests(row_count)[groups] + 0.5 * self._draw_noise(row_count)
        vectors[np.diff(groups, prepend=-1) > 0, 0] += 3
        return Traffic(vectors, groups)

    def draw_tight_clusters(self, row_count: int) -> Traffic:
        return Traffic(self._rng.choice(self._centres, row_count) + 0.05 * self._draw_noise(row_count))

    def draw_retried_zipf_repeats(self, row_count: int) -> Traffic:
        return self._add_retries(self.draw_zipf_repeats(row_count))

    def add_ood_rows(self, traffic: Traffic, fraction: float) -> Traffic:
        """Replace `fraction` of the rows by near-OOD rows that form no cluster."""
        row_count = len(traffic.vectors)
        is_ood = self._rng.random((row_count, 1)) < fraction
        return Traffic(np.where(is_ood, 1.3 * self._draw_noise(row_count), traffic.vectors), traffic.groups)

    def _draw_noise(self, row_count: int) -> np.ndarray:
        return self._rng.normal(size=(row_count, _DIMENSION_COUNT))

    def _draw_requests(self, row_count: int, class_count: int = _CLASS_COUNT) -> np.ndarray:
        return self._rng.choice(self._centres[:class_count], row_count) + self._draw_noise(row_count)

    def _mix_with_requests(self, vectors: np.ndarray, fraction: float) -> Traffic:
        is_chosen = self._rng.random((len(vectors), 1)) < fraction
        return Traffic(np.where(is_chosen, vectors, self._draw_requests(len(vectors))))

    def _add_retries(self, traffic: Traffic) -> Traffic:
        row_count = len(traffic.vectors)
        copies = np.where(self._rng.random(row_count) < 0.2, self._rng.integers(2, 7, row_count), 1)
        return Traffic(traffic.vectors.repeat(copies, axis=0)[:row_count])


KINDS: dict[str, Callable[[TrafficGenerator, int], Traffic]] = {
    "tidy": TrafficGenerator.draw_tidy,
    "Zipf repeats": TrafficGenerator.draw_zipf_repeats,
    "retries": TrafficGenerator.draw_retries,
    "Zipf repeats with retries": TrafficGenerator.draw_retried_zipf_repeats,
    "templates": TrafficGenerator.draw_templates,
    "rare replies": TrafficGenerator.draw_rare_replies,
    "conversations": TrafficGenerator.draw_conversations,
    "tight clusters": TrafficGenerator.draw_tight_clusters,
}


def run_drift_tests(gate: OODGate, traffic: Traffic) -> dict[str, bool]:
    """Return whether each drift test alarms. The monitor's run length allows an alarm in a fraction `ALPHA` of logs."""
    vectors, groups = traffic.vectors, traffic.groups
    days = [f"2026-03-{1 + _PERIOD_COUNT * row // len(vectors):02}" for row in range(len(vectors))]
    return {
        "compare": gate.compare(vectors, groups=groups).is_shifted,
        "timeline": gate.timeline(vectors, days, "day", groups=groups).is_shifted,
        "monitor": gate.monitor(len(vectors) / ALPHA).update(vectors, groups=groups).alarm,
    }


def measure_alarm_rates(
    kind: str, train_row_count: int, log_row_count: int, seeds: Iterable[int], cases: Iterable[str] = CASES
) -> dict[str, float]:
    """Return each test's alarm rate in each of `cases`, over one gate and one log for each of `seeds`."""
    alarms: dict[str, list[bool]] = {}
    for seed in seeds:
        generator = TrafficGenerator([seed, list(KINDS).index(kind), train_row_count, log_row_count])
        train, log = (KINDS[kind](generator, row_count) for row_count in (train_row_count, log_row_count))
        gate = OODGate(alpha=ALPHA, seed=seed).fit(train.vectors, groups=train.groups)
        logs = dict(zip(CASES, (log, train, generator.add_ood_rows(log, 0.1)), strict=True))
        for case in cases:
            for test, is_alarm in run_drift_tests(gate, logs[case]).items():
                alarms.setdefault(f"{case}, {test}", []).append(is_alarm)
    return {name: round(float(np.mean(values)), 3) for name, values in alarms.items()}


def measure_traffic_kind(kind: str) -> dict[str, float]:
    """Return the alarm rates over all sizes in `LOG_COUNTS`, with the number of logs in each case."""
    totals: dict[str, float] = defaultdict(float)
    for case, sizes in LOG_COUNTS.items():
        log_count = totals[f"{case}, logs"] = sum(sizes.values())
        for (train_row_count, log_row_count), seed_count in sizes.items():
            rates = measure_alarm_rates(kind, train_row_count, log_row_count, range(seed_count), [case])
            for name, rate in rates.items():
                totals[name] += rate * seed_count / log_count
    return {name: round(total, 3) for name, total in totals.items()}
