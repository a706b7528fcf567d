from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from mixtures import (
    SHUFFLED_FILMS,
    add_frequent_duplicate,
    add_retries,
    sample_in_domain,
    sample_scattered_ood,
    sample_topic,
)
from support import BANKING, make_normal_vectors

from ood_gate import OODGate


def compute_distances(gate, inputs):
    return [verdict.distance for verdict in gate.check(inputs)]


def measure_run_length(monitor, stream):
    """Return the index of the first alarm, or the length of `stream` if there is none."""
    for start in range(0, len(stream), 200):
        if monitor.update(stream[start : start + 200]).alarm:
            return monitor.status.alarm_at
    return len(stream)


@pytest.mark.statistical
@pytest.mark.parametrize("training_size", [40, 300])
@pytest.mark.parametrize("duplicate_fraction", [0, 0.1])
def test_run_length_holds_for_small_training_sample(training_size, duplicate_fraction):
    def sample_rows(row_count, seed):
        return add_frequent_duplicate(sample_in_domain(row_count, seed), seed, duplicate_fraction)

    run_lengths = []
    for seed in range(30):
        monitor = OODGate().fit(sample_rows(training_size, seed)).monitor(run_length=100)
        run_lengths.append(measure_run_length(monitor, sample_rows(2000, seed + 100)))
    assert 100 <= np.mean(run_lengths) < 1000


@pytest.mark.statistical
@pytest.mark.parametrize("training_size", [40, 1000])
def test_sparse_reference_raises_no_topic_alarms(training_size):
    def sample_many_classes(row_count, seed):
        class_indices = np.random.default_rng(seed).integers(60, size=row_count)
        return make_normal_vectors(60, 96, 0)[class_indices] + make_normal_vectors(row_count, 96, seed + 1)

    alarm_count = 0
    for seed in range(10):
        monitor = OODGate().fit(sample_many_classes(training_size, seed)).monitor(10_000)
        alarm_count += monitor.update(sample_many_classes(1500, 100 + seed)).alarm
    assert alarm_count <= 3  # the run length allows 1.5 on average


def test_retried_inputs_add_no_evidence(gate):
    stream = sample_in_domain(300, 1)
    expected = gate.monitor().update(stream).evidence
    assert gate.monitor().update(add_retries(stream, 0)).evidence == pytest.approx(expected, rel=1e-3)
    assert gate.monitor().update(np.tile(stream, (3, 1))).evidence == pytest.approx(expected, rel=1e-3)


def test_retried_distances_add_no_evidence(gate):
    distances = np.array(compute_distances(gate, sample_in_domain(300, 1)))
    expected = gate.monitor().update_distances(distances).evidence
    assert gate.monitor().update_distances(add_retries(distances, 0)).evidence == pytest.approx(expected)


def test_group_counts_once_across_calls(gate):
    conversation = sample_topic(8, 1)
    assert gate.monitor().update(conversation).alarm
    input_monitor, distance_monitor = gate.monitor(), gate.monitor()
    for row in conversation:
        assert not input_monitor.update([row], groups="ticket 7").alarm
        assert not distance_monitor.update_distances(compute_distances(gate, [row]), groups=[7]).alarm


def test_large_group_does_not_hide_ood_inputs(gate):
    stream = np.r_[sample_in_domain(50, 1), sample_scattered_ood(30, 1)]
    assert gate.monitor().update(stream, groups=["one sender"] * len(stream)).alarm


def test_update_rejects_wrong_group_count(gate):
    monitor = gate.monitor()
    with pytest.raises(ValueError, match="`groups` has 1 entries for 8 rows"):
        monitor.update(sample_topic(8, 1), groups=[7])
    assert monitor.status.seen == 0


def test_pairs_with_shared_context_count_once(film_gate):
    context = "The bank charges a fee for each transfer abroad, and converts the amount at the day's exchange rate."
    distinct_pairs = [(question, f"{context} {index}") for index, question in enumerate(BANKING[:12])]
    assert film_gate.monitor().update(distinct_pairs).alarm
    assert not film_gate.monitor().update([(question, context) for question in BANKING[:12]]).alarm


def test_repeated_ood_input_alarms_only_as_frequency_spike(gate):
    assert not gate.monitor().update(sample_scattered_ood(1).repeat(4, axis=0)).alarm
    assert gate.monitor().update(sample_scattered_ood(1).repeat(20, axis=0)).alarm


def test_alarm_dates_change_point(gate):
    monitor = gate.monitor(run_length=100_000)
    assert not monitor.update(sample_in_domain(500, 1)).alarm
    status = monitor.update(sample_scattered_ood(30))
    assert status.alarm
    assert status.seen == 530
    assert 500 < status.alarm_at < 510
    assert 485 <= status.change_at <= 500


def test_alarm_persists_until_reset(gate):
    monitor = gate.monitor()
    status = monitor.update(sample_scattered_ood(30))
    assert status.alarm
    assert monitor.update(sample_in_domain(10, 2)).alarm_at == status.alarm_at
    monitor.reset()
    assert not monitor.update(sample_in_domain(10, 2)).alarm


def test_embeddings_detect_topic_that_distances_miss():
    gate = OODGate().fit(make_normal_vectors(600, 64, 0))
    stream = make_normal_vectors(1000, 64, 1)
    stream[::12] = 0.85 * make_normal_vectors(1, 64, 2) + 0.6 * stream[::12]
    assert not gate.monitor().update_distances(compute_distances(gate, stream)).alarm
    assert gate.monitor().update(stream).alarm_at < 400


@pytest.mark.parametrize("uses_distances", [False, True])
def test_only_excess_blanks_alarm(gate_with_blanks, uses_distances):
    monitor = gate_with_blanks.monitor(run_length=1000)

    def update_monitor(texts):
        if uses_distances:
            return monitor.update_distances(compute_distances(gate_with_blanks, texts))
        return monitor.update(texts)

    stream = [text for index, film in enumerate(SHUFFLED_FILMS[60:]) for text in ([film] if index % 4 else [film, ""])]
    assert not update_monitor(stream).alarm
    assert update_monitor([""] * 15).alarm


def test_retried_blanks_raise_no_alarm(gate_with_blanks):
    blank_distance, *film_distances = compute_distances(gate_with_blanks, ["", *SHUFFLED_FILMS[60:]])
    alarm_count = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        distances = rng.choice(film_distances, 100) + 1e-4 * rng.random(100)
        distances[rng.random(100) < 0.2] = blank_distance
        alarm_count += gate_with_blanks.monitor(run_length=6000).update_distances(distances.repeat(3)).alarm
    assert alarm_count <= 2  # the run length allows 1 on average


def test_status_is_invariant_to_batch_size(gate):
    stream, monitor = sample_in_domain(50, 3), gate.monitor()
    for row in stream:
        monitor.update([row])
    assert monitor.update([]).seen == 50
    assert monitor.status.evidence == pytest.approx(gate.monitor().update(stream).evidence, rel=1e-4)


def test_concurrent_updates_count_every_input(gate):
    monitor = gate.monitor()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(monitor.update, np.split(sample_in_domain(200, 1), 40)))
    assert monitor.status.seen == 200


def test_refitting_gate_does_not_affect_monitor():
    gate = OODGate().fit(sample_in_domain(200, 0))
    monitor = gate.monitor()
    gate.fit(sample_scattered_ood(200))
    assert not monitor.update(sample_in_domain(100, 1)).alarm


@pytest.mark.parametrize(
    ("distances", "message"),
    [
        ([1.0, np.nan], "Row 1 of `distances` is nan"),
        ([np.inf], "is inf"),
        ([None], "is nan"),
        (["far"], "numbers"),
        ([[1.0]], "numbers"),
    ],
)
def test_invalid_distances_leave_monitor_unchanged(gate, distances, message):
    monitor = gate.monitor()
    with pytest.raises((ValueError, TypeError), match=message):
        monitor.update_distances(distances)
    assert monitor.status.seen == 0


@pytest.mark.parametrize("run_length", [1, -5, np.nan, np.inf, "long"])
def test_monitor_rejects_invalid_run_length(gate, run_length):
    with pytest.raises(ValueError, match="`run_length` must be a finite number above 1"):
        gate.monitor(run_length)
