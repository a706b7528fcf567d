"""What `fit_detector` gains from labels, traffic, OOD examples and calibration data."""

import numpy as np
import pytest
from support import SHARED_DATA_DIRECTORY, compute_flagged_fraction, make_normal_vectors

from benchmarks.detection.evaluation import compute_auroc
from benchmarks.detection.holdouts import load_holdout
from benchmarks.detection.retrieval import measure_retrieval
from ood_gate import OODGate, encoders
from ood_gate.gate import get_state

TOPIC_CENTRES = 0.7 * make_normal_vectors(12, 32, seed=7)
IN_DOMAIN_TOPICS, OOD_TOPICS = range(10), [10]


def sample_topics(row_count, seed, topics=IN_DOMAIN_TOPICS):
    """Sample vectors from a mixture of overlapping Gaussian `topics`."""
    centres = TOPIC_CENTRES[np.random.default_rng(seed).choice(topics, row_count)]
    return centres + make_normal_vectors(row_count, 32, seed)


TRAIN, IN_DOMAIN, OOD = sample_topics(1200, 0), sample_topics(1500, 1), sample_topics(400, 2, OOD_TOPICS)
IN_DOMAIN_TRAFFIC = sample_topics(1350, 3)
OOD_EXAMPLES = sample_topics(20, 3, OOD_TOPICS)


def compute_distances(gate, inputs):
    return [verdict.distance for verdict in gate.check(inputs)]


def compute_ranking_error(gate, in_domain=IN_DOMAIN, ood=OOD):
    """Return 100 - AUROC, in per cent."""
    return 100 - compute_auroc(compute_distances(gate, in_domain), compute_distances(gate, ood))


@pytest.fixture(scope="module")
def base_gate():
    return OODGate().fit(TRAIN)


@pytest.fixture(scope="module")
def traffic_gate():
    return OODGate().fit(TRAIN, traffic=np.r_[IN_DOMAIN_TRAFFIC, sample_topics(150, 4, OOD_TOPICS)])


@pytest.fixture(scope="module")
def ood_example_gate():
    return OODGate().fit(TRAIN, foreign=OOD_EXAMPLES)


def test_traffic_reduces_error_on_its_ood_topic(base_gate, traffic_gate):
    assert compute_ranking_error(traffic_gate) < 0.7 * compute_ranking_error(base_gate)
    assert np.mean([traffic_gate.explain(vector).parts["traffic"] > 0 for vector in OOD[:20]]) > 0.8


@pytest.mark.parametrize("inputs", [IN_DOMAIN, IN_DOMAIN_TRAFFIC], ids=["new inputs", "fitted traffic"])
def test_traffic_keeps_false_alarm_rate(traffic_gate, inputs):
    assert 0.02 < compute_flagged_fraction(traffic_gate, inputs) < 0.075


def test_verdicts_on_fitted_traffic_do_not_depend_on_reloading_or_batch(traffic_gate, tmp_path):
    traffic_gate.save_pretrained(tmp_path)
    expected = [traffic_gate.check([vector])[0] for vector in IN_DOMAIN_TRAFFIC[:50]]
    assert OODGate.from_pretrained(tmp_path).check(IN_DOMAIN_TRAFFIC[:50]) == expected


@pytest.mark.parametrize(
    "traffic",
    [sample_topics(1000, 3), TRAIN, np.r_[sample_topics(900, 3), 3 + sample_topics(100, 4, OOD_TOPICS)]],
    ids=["in-domain", "training rows", "already flagged topic"],
)
def test_uninformative_traffic_does_not_change_verdicts(base_gate, traffic):
    assert OODGate().fit(TRAIN, traffic=traffic).check(OOD) == base_gate.check(OOD)


def test_in_domain_traffic_adds_no_scorer_to_augmented_training_data():
    augmented = np.repeat(TRAIN[:500], 3, axis=0) + 0.01 * make_normal_vectors(1500, 32, seed=9)
    assert "traffic" not in OODGate().fit(augmented, traffic=sample_topics(1000, 3)).explain(OOD[0]).parts


def test_class_that_grew_in_traffic_is_not_flagged():
    gate = OODGate().fit(TRAIN, traffic=np.r_[sample_topics(600, 3, [0, 1]), sample_topics(900, 4, range(2, 10))])
    assert compute_flagged_fraction(gate, sample_topics(1000, 5, [0, 1])) < 0.1


def test_ood_examples_reduce_error_on_their_topic(base_gate, ood_example_gate):
    assert compute_ranking_error(ood_example_gate) < 0.7 * compute_ranking_error(base_gate)
    assert "foreign" in ood_example_gate.explain(OOD[0]).parts


def test_ood_examples_keep_false_alarm_rate(ood_example_gate):
    assert 0.03 < compute_flagged_fraction(ood_example_gate, IN_DOMAIN) < 0.07


def test_single_fit_matches_incremental_updates(ood_example_gate):
    gate = OODGate().fit(TRAIN[:300]).update(foreign=OOD_EXAMPLES[:10]).update(TRAIN[300:], foreign=OOD_EXAMPLES[10:])
    # The row order differs, and so do the folds.
    np.testing.assert_allclose(compute_distances(gate, OOD), compute_distances(ood_example_gate, OOD), rtol=5e-3)


def test_few_high_dimensional_vectors_need_no_square_matrix():
    gate = OODGate().fit(make_normal_vectors(100, 4096))
    arrays = get_state(gate).to_document(include_texts=False).arrays
    assert max(array.size for array in arrays.values()) <= 100 * 4096
    assert compute_flagged_fraction(gate, make_normal_vectors(100, 4096, seed=1)) < 0.15
    assert compute_flagged_fraction(gate, 1.2 * make_normal_vectors(20, 4096, seed=2)) == 1


@pytest.mark.model
@pytest.mark.shared_data
@pytest.mark.large
def test_labels_traffic_and_ood_examples_each_reduce_error_on_real_texts():
    problem = load_holdout("banking77_oos/0", SHARED_DATA_DIRECTORY, "validation")

    def measure_error(labels, **options):
        gate = OODGate().fit(problem.train, labels, **options)
        return compute_ranking_error(gate, problem.in_domain, problem.ood["classes"])

    labelled_error = measure_error(problem.labels)
    # With 200 OOD rows, the significance test for a topic passes or fails depending on the seed.
    traffic = problem.unused[:1800] + problem.unused_ood[:400]
    assert labelled_error < 0.85 * measure_error(None)
    assert measure_error(problem.labels, traffic=traffic) < 0.7 * labelled_error
    assert measure_error(problem.labels, foreign=problem.unused_ood[:20]) < 0.9 * labelled_error


@pytest.mark.model
@pytest.mark.shared_data
@pytest.mark.large
def test_passage_gate_has_higher_recall_than_top_cosine():
    gate, top_cosine = measure_retrieval(SHARED_DATA_DIRECTORY, "validation", [encoders.ENGLISH]).values()
    assert gate["caught_at_5"] > top_cosine["caught_at_5"]
    assert 2.5 < gate["at_alpha"] < 8
