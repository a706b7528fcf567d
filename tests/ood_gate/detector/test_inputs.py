import random

import numpy as np
import pytest
from support import BANKING, FILMS, MESSAGES, compute_flagged_fraction

from ood_gate import OODGate
from ood_gate.exceptions import OODLabelWarning, ParameterError
from ood_gate.gate import get_state

TEXTS = BANKING[:30] + FILMS
LABELS = ["Out of scope"] * 30 + ["good", "bad"] * 60


@pytest.fixture(scope="module")
def expected_verdicts():
    """The verdicts of a gate that receives the first 30 of `TEXTS` as OOD examples."""
    return OODGate().fit(FILMS, LABELS[30:], foreign=BANKING[:30]).check(MESSAGES)


def test_conventional_ood_label_marks_ood_examples(expected_verdicts):
    with pytest.warns(OODLabelWarning, match="'Out of scope' are taken as OOD") as caught:
        gate = OODGate().fit(TEXTS, LABELS)
    assert caught.pop(OODLabelWarning).filename == __file__
    assert gate.foreign_labels == ["Out of scope"]
    assert gate.check(MESSAGES) == expected_verdicts
    assert gate.explain(FILMS[5]).neighbours[0].position == 35
    assert compute_flagged_fraction(gate, BANKING[30:]) > 0.95


def test_explicit_ood_label_marks_ood_examples(expected_verdicts):
    assert OODGate().fit(TEXTS, [-1] * 30 + [1, 0] * 60, foreign=-1).check(MESSAGES) == expected_verdicts


def test_foreign_false_keeps_conventional_ood_label_as_class():
    assert compute_flagged_fraction(OODGate().fit(TEXTS, LABELS, foreign=False), BANKING[30:]) < 0.3


def test_unknown_ood_label_is_rejected():
    with pytest.raises(ParameterError, match="'junk', which does not occur in `labels`"):
        OODGate().fit(TEXTS, LABELS, foreign="junk")


def test_pairs_with_shared_context_form_one_group():
    pairs = [(question, context) for context in FILMS[:30] for question in random.Random(context).sample(BANKING, 4)]
    gate = OODGate().fit([(f"{question} {index}", context) for index, (question, context) in enumerate(pairs)])
    assert sorted(np.bincount(get_state(gate).detector.calibration.groups)) == [4] * 30


def test_pairs_with_template_question_are_not_grouped():
    gate = OODGate().fit([(BANKING[index % 5], review) for index, review in enumerate(FILMS[:60])])
    assert len(set(get_state(gate).detector.calibration.groups)) > 50
