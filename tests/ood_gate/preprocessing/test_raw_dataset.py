import numpy as np
from support import BANKING, FILMS, MESSAGES, make_normal_vectors

from ood_gate import OODGate
from ood_gate.preprocessing.featurizers import VectorFeaturizer
from ood_gate.preprocessing.raw_dataset import RawDataset


def test_deduplicate_merges_counts_and_labels_of_copies():
    samples = np.eye(3)[[0, 1, 0, 2, 0]]
    raw = RawDataset.from_samples(samples, [("a",), ("b",), ("c",), ("b",), ("a",)])
    distinct = raw.deduplicate(VectorFeaturizer.fit(samples), seed=0)
    rows = zip(distinct.indices.tolist(), distinct.counts.tolist(), map(sorted, distinct.labels), strict=True)
    assert sorted(rows) == [(0, 3, ["a", "c"]), (1, 1, ["b"]), (3, 1, ["b"])]


def test_blank_training_rows_do_not_change_verdicts():
    expected = OODGate().fit(FILMS).check(MESSAGES)  # not `film_gate`: the low bits depend on the BLAS thread count
    assert OODGate().fit([*FILMS, *["", " ", "\u200b"] * 5]).check(MESSAGES) == expected


def test_text_order_does_not_change_results():
    texts, labels = FILMS + BANKING, ["film"] * len(FILMS) + ["bank"] * len(BANKING)
    gate, reversed_gate = OODGate().fit(texts, labels), OODGate().fit(texts[::-1], labels[::-1])
    assert reversed_gate.check(MESSAGES) == gate.check(MESSAGES)
    assert reversed_gate.compare(MESSAGES).p_value == gate.compare(MESSAGES).p_value


def test_vector_order_does_not_change_verdicts():
    train, inputs = make_normal_vectors(300), make_normal_vectors(9)
    assert OODGate().fit(train[::-1]).check(inputs) == OODGate().fit(train).check(inputs)
