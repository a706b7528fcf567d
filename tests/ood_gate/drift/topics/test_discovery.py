import numpy as np
import pytest
from mixtures import SKEWED_WEIGHTS, sample_classes, sample_in_domain, sample_topic
from support import BANKING, make_normal_vectors

from ood_gate import OODGate


def test_topic_of_unflagged_rows_counts_as_ood():
    gate = OODGate().fit(make_normal_vectors(800, 64, 0))
    batch = make_normal_vectors(500, 64, 1)
    batch[:100] = 0.8 * make_normal_vectors(1, 64, 2) + 0.6 * batch[:100]
    shift = gate.compare(batch)
    assert np.mean([verdict.is_ood for verdict in shift.verdicts[:100]]) < 0.3
    assert shift.cause == "foreign rows"
    assert shift.ood_share == pytest.approx(0.2, abs=0.04)


def test_topics_are_sorted_by_size_without_grown_classes(labelled_gate):
    batch = np.r_[sample_topic(20, 1, 7), sample_topic(40, 1, 6), sample_in_domain(440, 1, SKEWED_WEIGHTS)]
    shift = labelled_gate.compare(batch)
    assert [sorted(topic.rows) for topic in shift.topics] == [list(range(20, 60)), list(range(20))]
    assert [topic.share for topic in shift.topics] == [0.08, 0.04]
    assert shift.classes[0].label == "a"


def sample_with_nuisance_variance(row_count, seed):
    """Return six broad classes in 128 dimensions, with a high variance along four uninformative directions."""
    centres = make_normal_vectors(6, 128, 0)[sample_classes(row_count, seed)]
    nuisance = make_normal_vectors(row_count, 4, seed + 10) @ make_normal_vectors(4, 128, 1)
    return 0.5 * centres + 0.4 * nuisance + make_normal_vectors(row_count, 128, seed + 20)


@pytest.mark.statistical
def test_topic_is_found_despite_nuisance_variance():
    gate, found_count = OODGate().fit(sample_with_nuisance_variance(1500, 0)), 0
    for seed in range(1, 7):
        batch = sample_with_nuisance_variance(1000, seed)
        batch[:60] += 0.7 * make_normal_vectors(1, 128, seed + 30)
        masks = [np.array(topic.rows) < 60 for topic in gate.compare(batch).topics]
        found_count += any(is_planted.sum() >= 45 and is_planted.mean() >= 0.8 for is_planted in masks)
    assert found_count >= 5


def test_topic_is_found_inside_two_dimensional_ring():
    def sample_ring(row_count, seed):
        angles = np.random.default_rng(seed).uniform(0, 2 * np.pi, row_count)
        return 5 * np.c_[np.cos(angles), np.sin(angles)] + 0.3 * make_normal_vectors(row_count, 2, seed)

    batch = np.r_[0.3 * make_normal_vectors(30, 2, 2), sample_ring(270, 1)]
    (topic,) = OODGate().fit(sample_ring(400, 0)).compare(batch).topics
    assert sorted(topic.rows) == list(range(30))


def test_topic_found_in_several_cells_is_reported_once():
    log = make_normal_vectors(600, 64, 1)
    log[300::3] = 0.55 * make_normal_vectors(1, 64, 51) + 0.95 * log[300::3]
    days = [f"2026-03-0{1 + index // 150}" for index in range(600)]
    assert len(OODGate().fit(make_normal_vectors(800, 64, 0)).timeline(log, days, "day").topics) == 1


def test_topic_includes_duplicates_of_its_rows(gate):
    (topic,) = gate.compare(np.r_[sample_topic(30, 1).repeat(2, axis=0), sample_in_domain(300, 1)]).topics
    assert sorted(topic.rows) == list(range(60))


def test_topic_is_described_by_its_texts(film_gate):
    topic = film_gate.compare(BANKING).topics[0]
    assert {"card", "account", "transfer", "payment"} & set(topic.keywords)
    assert len(topic.examples) == 3
    assert topic.examples[0] == BANKING[topic.rows[0]]
