"""Discovery of held-out classes as new topics: injected into a batch, a stream or a timestamped log."""

import random
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from benchmarks import data
from benchmarks.detection.holdouts import load_holdout
from benchmarks.results import compute_means
from ood_gate import OODGate, Shift
from ood_gate.detector import ScoredBatch
from ood_gate.drift.batch_test import analyze_batch
from ood_gate.gate import get_state
from ood_gate.utils.batching import iter_slices

BATCH_DATASETS = ("clinc150", "banking77_oos", "20newsgroups")  # AG News has too few classes to hold out three
STREAM_DATASETS = ("clinc150", "banking77_oos", "ag_news")
HDBSCAN_CLUSTER_SIZES = (5, 10, 15)
UNSHIFTED_RUN_LENGTH = 500
_SPLITS = ("train", "validation", "test", "ood_validation", "ood_test")
_MAX_IN_DOMAIN_ROWS = 3_000
_ROW_COUNT = 2_000  # of a batch, of a log, and of a stream after its change

_INJECTED_CLASS_COUNT = 3
_ROWS_PER_INJECTED_CLASS = 60
_SHIFTED_BATCHES_PER_GATE = 5
_UNSHIFTED_BATCHES_PER_GATE = 15
_MIN_TOPIC_PURITY = 0.7
_MIN_TOPIC_RECALL = 0.5

_CHANGE_INDEX = 100
_STREAMS_PER_GATE = 8
_STREAM_BATCH_SIZE = 100
_RUN_LENGTH = 10_000

_WEEK_COUNT = 8
_SEGMENT_COUNT = 3
_CHANGE_WEEK_INDEX = 4
_WEEKLY_GROWTH = 0.07
_LOGS_PER_GATE = 5


class TopicHoldout:
    """A gate fitted without one quarter of a dataset's classes, and the unseen rows of all classes.

    The gate has up to 4,000 training rows, with labels if `quarter` is odd. Training rows and in-domain test rows are
    resampled from one pool: a published test split has other authors or later dates than its training split, so a
    batch with more of it than the training set would be shifted.

    Attributes:
        texts: (rows,) the in-domain test rows, then the rows of the held-out classes.
        labels: (rows,) their classes.
        in_domain_indices: The indices of the in-domain rows in `texts`.
        ood_classes: The held-out classes.
    """

    def __init__(self, data_directory: Path, dataset: str, quarter: int) -> None:
        problem = load_holdout(f"{dataset}/{quarter}", data_directory, "test")
        labels_by_text = {
            record["text"]: record["label"]
            for split in _SPLITS
            for record in data.load_records(data_directory / "ood" / dataset, split)
        }
        pool = problem.train + problem.in_domain + problem.unused
        random.Random(quarter).shuffle(pool)
        self._train, in_domain = pool[: len(problem.train)], pool[len(problem.train) :][:_MAX_IN_DOMAIN_ROWS]
        self._train_labels = [labels_by_text[text] for text in self._train] if quarter % 2 else None
        self.texts = np.array(in_domain + problem.ood["classes"] + problem.unused_ood, object)
        self.labels = np.array([labels_by_text[text] for text in self.texts])
        self.in_domain_indices = np.arange(len(in_domain))
        self.ood_classes = np.setdiff1d(self.labels, self.labels[self.in_domain_indices])
        self._distances = np.full(len(self.texts), np.nan)

    @cached_property
    def gate(self) -> OODGate:
        return OODGate().fit(self._train, self._train_labels)

    @cached_property
    def _scored(self) -> ScoredBatch:
        return get_state(self.gate).score(self.texts.tolist())

    def compute_distances(self, indices: np.ndarray) -> np.ndarray:
        """Return the distances of these rows, scoring each row at most once."""
        if len(unscored := indices[np.isnan(self._distances[indices])]):
            self._distances[unscored] = [verdict.distance for verdict in self.gate.check(self.texts[unscored])]
        return self._distances[indices]

    def compare_rows(self, indices: np.ndarray) -> Shift:
        """Return `gate.compare(texts[indices])`, from scores that all batches share."""
        state = get_state(self.gate)
        return analyze_batch(state.detector, self._scored.take(indices), alpha=state.alpha, seed=state.seed).result

    def sample_in_domain(self, row_count: int | None, rng: np.random.Generator) -> np.ndarray:
        """Return the indices of `row_count` random in-domain rows, or of all of them if it is None."""
        return rng.permutation(self.in_domain_indices)[:row_count]

    def inject_class(self, is_injected: np.ndarray, label: str, rng: np.random.Generator) -> np.ndarray:
        """Return in-domain row indices, with rows of class `label` where `is_injected`, until that class runs out."""
        indices = self.sample_in_domain(len(is_injected), rng)
        class_indices = rng.permutation(np.flatnonzero(self.labels == label))
        targets = np.flatnonzero(is_injected)[: len(class_indices)]
        indices[targets] = class_indices[: len(targets)]
        return indices


@cache
def _load_holdouts(data_directory: Path, dataset: str) -> list[TopicHoldout]:
    return [TopicHoldout(data_directory, dataset, quarter) for quarter in range(4)]


def measure_batch_topics(data_directory: Path, dataset: str) -> dict[str, float]:
    """Return the fraction of injected classes that `compare` and HDBSCAN miss, and the rates of false topics."""
    from sklearn.cluster import HDBSCAN

    rng = np.random.default_rng(0)
    holdouts = _load_holdouts(data_directory, dataset)
    outcomes: dict[str, list[float]] = defaultdict(list)
    for holdout in holdouts * _SHIFTED_BATCHES_PER_GATE:
        indices, classes = _sample_batch_with_new_classes(holdout, rng)
        labels, shift = holdout.labels[indices], holdout.compare_rows(indices)
        topics = [labels[topic.rows] for topic in shift.topics]
        outcomes["missed"] += _compute_missed_mask(topics, classes)
        false_topic_count = sum(bool(np.isin(topic, classes).mean() < 0.5) for topic in topics)
        outcomes["topics of familiar rows, per batch"].append(false_topic_count)

        flagged = np.flatnonzero([verdict.is_ood for verdict in shift.verdicts])
        embeddings = holdout.gate.embed(holdout.texts[indices[flagged]])
        for size in HDBSCAN_CLUSTER_SIZES:
            clusters = HDBSCAN(min_cluster_size=size, copy=True).fit_predict(embeddings)
            topics = [labels[flagged[clusters == cluster]] for cluster in range(clusters.max() + 1)]
            outcomes[f"missed by HDBSCAN, min_cluster_size={size}"] += _compute_missed_mask(topics, classes)

        shift = holdout.compare_rows(_sample_batch_with_grown_class(holdout, rng))
        has_grown_class = any(change.share > change.expected_share for change in shift.classes)
        outcomes["grown class reported as such"].append(has_grown_class)
        outcomes["grown class taken for a topic"].append(bool(shift.topics))

    for holdout in holdouts * _UNSHIFTED_BATCHES_PER_GATE:
        shift = holdout.compare_rows(holdout.sample_in_domain(_ROW_COUNT, rng))
        outcomes["clean batches called shifted"].append(shift.is_shifted)
        outcomes["clean batches with a topic"].append(bool(shift.topics))
    return compute_means(outcomes)


def _sample_batch_with_new_classes(holdout: TopicHoldout, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return the row indices of a batch with three held-out classes, and those classes."""
    candidates = [label for label in holdout.ood_classes if np.sum(holdout.labels == label) >= _ROWS_PER_INJECTED_CLASS]
    classes = rng.choice(candidates, _INJECTED_CLASS_COUNT, replace=False)
    injected = [
        rng.choice(np.flatnonzero(holdout.labels == label), _ROWS_PER_INJECTED_CLASS, replace=False)
        for label in classes
    ]
    return np.concatenate([*injected, holdout.sample_in_domain(None, rng)])[:_ROW_COUNT], classes


def _sample_batch_with_grown_class(holdout: TopicHoldout, rng: np.random.Generator) -> np.ndarray:
    """Return the row indices of an in-domain batch in which one class is at least a fifth of the rows."""
    indices = holdout.sample_in_domain(None, rng)
    grown = indices[holdout.labels[indices] == holdout.labels[indices[0]]][:_ROWS_PER_INJECTED_CLASS]
    return np.concatenate([grown, indices[~np.isin(indices, grown)]])[: 5 * len(grown)]


def _compute_missed_mask(topics: list[np.ndarray], classes: np.ndarray) -> list[bool]:
    """Return, for each of `classes`, whether no topic matches it. Each topic is the true labels of its rows."""

    def is_match(label: str, topic: np.ndarray) -> bool:
        min_count = max(_MIN_TOPIC_PURITY * len(topic), _MIN_TOPIC_RECALL * _ROWS_PER_INJECTED_CLASS)
        return int(np.sum(topic == label)) >= min_count

    return [not any(is_match(label, topic) for topic in topics) for label in classes]


def measure_stream_topics(data_directory: Path, dataset: str, *, distances_only: bool) -> dict[str, float]:
    """Return the monitor's mean delay once 5% or 10% of a stream is one held-out class, and its false alarms.

    A missed change counts as a delay of 2,000 inputs. `distances_only` selects `update_distances` over `update`.
    """

    def find_first_alarm(holdout: TopicHoldout, indices: np.ndarray, run_length: float) -> int | None:
        monitor = holdout.gate.monitor(run_length)
        for batch in iter_slices(len(indices), _STREAM_BATCH_SIZE):
            if distances_only:
                status = monitor.update_distances(holdout.compute_distances(indices[batch]))
            else:
                status = monitor.update(holdout.texts[indices[batch]])
            if status.alarm:
                return status.alarm_at
        return None

    rng = np.random.default_rng(0)
    holdouts = _load_holdouts(data_directory, dataset)
    outcomes: dict[str, list[float]] = defaultdict(list)
    is_after_change = np.arange(_CHANGE_INDEX + _ROW_COUNT) >= _CHANGE_INDEX
    for holdout in holdouts * _STREAMS_PER_GATE:
        label = rng.choice(holdout.ood_classes)
        for fraction in (0.05, 0.1):
            is_injected = (rng.random(len(is_after_change)) < fraction) & is_after_change
            alarm_index = find_first_alarm(holdout, holdout.inject_class(is_injected, label, rng), _RUN_LENGTH)
            if alarm_index is None or alarm_index >= _CHANGE_INDEX:
                delay = _ROW_COUNT if alarm_index is None else alarm_index + 1 - _CHANGE_INDEX
                outcomes[f"delay at {fraction:.0%}"].append(delay)
                outcomes[f"missed at {fraction:.0%}"].append(alarm_index is None)

    input_count = false_alarm_count = 0
    for holdout in holdouts:
        indices = holdout.sample_in_domain(None, rng)
        input_count += len(indices)
        while (alarm_index := find_first_alarm(holdout, indices, UNSHIFTED_RUN_LENGTH)) is not None:
            false_alarm_count += 1
            indices = indices[alarm_index + 1 :]
    return compute_means(outcomes) | {
        "unshifted inputs": input_count,
        f"false alarms at run_length={UNSHIFTED_RUN_LENGTH}": false_alarm_count,
    }


def measure_timelines(data_directory: Path, dataset: str) -> dict[str, float]:
    """Return how often `timeline` detects, locates, dates and names a held-out class that grows in one segment."""
    rng = np.random.default_rng(0)
    outcomes: dict[str, list[float]] = defaultdict(list)
    for holdout in _load_holdouts(data_directory, dataset) * _LOGS_PER_GATE:
        weeks, segments = rng.integers(_WEEK_COUNT, size=_ROW_COUNT), rng.integers(_SEGMENT_COUNT, size=_ROW_COUNT)
        times = np.datetime64("2025-01-06") + 7 * weeks
        label = rng.choice(holdout.ood_classes)
        is_injected = (segments == 0) & (rng.random(_ROW_COUNT) < _WEEKLY_GROWTH * (weeks + 1 - _CHANGE_WEEK_INDEX))
        indices = holdout.inject_class(is_injected, label, rng)

        timeline = holdout.gate.timeline(holdout.texts[indices], times, every="week", by=segments)
        accepted_starts = timeline.starts[_CHANGE_WEEK_INDEX - 1 : _CHANGE_WEEK_INDEX + 2]
        purities = [np.mean(holdout.labels[indices][topic.rows] == label) for topic in timeline.topics]
        outcomes["shift found"].append(timeline.is_shifted)
        outcomes["right segment alone"].append(timeline.shifted_segments == ["0"])
        outcomes["dated within a week"].append(timeline.since in accepted_starts)
        outcomes["topic named"].append(any(purity >= 0.5 for purity in purities))

        unshifted_texts = holdout.texts[holdout.sample_in_domain(_ROW_COUNT, rng)]
        timeline = holdout.gate.timeline(unshifted_texts, times, every="week", by=segments)
        outcomes["clean logs called shifted"].append(timeline.is_shifted)
    return compute_means(outcomes)
