import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

from ood_gate import OODGate

CENTERS = 3 * np.eye(3)
ROWS, CLASS_INDICES = make_blobs(400, centers=CENTERS, random_state=0)
CLASSES = np.array(["refund", "billing", "delivery"])  # not in a scikit-learn head's order


class SetFitStub:
    """The interface of `setfit.SetFitModel` 1.2 with a scikit-learn head, on vectors."""

    def __init__(self, targets, labels, multi_target_strategy=None):
        self.model_head = LogisticRegression().fit(ROWS, targets)
        self.labels = labels
        self.multi_target_strategy = multi_target_strategy

    def predict_proba(self, inputs):
        return self.model_head.predict_proba(inputs)

    def __call__(self, inputs):
        predictions = self.model_head.predict(inputs)
        is_index = self.labels and predictions.dtype.char != "U"
        return [self.labels[index] for index in predictions] if is_index else predictions.tolist()


@pytest.mark.parametrize(
    ("targets", "labels"),
    [(CLASS_INDICES, CLASSES.tolist()), (CLASSES[CLASS_INDICES], CLASSES.tolist()), (CLASS_INDICES, None)],
)
def test_setfit_model_supports_p_correct(targets, labels):
    model = SetFitStub(targets, labels)
    true_labels = CLASSES[CLASS_INDICES] if labels else CLASS_INDICES
    outputs = OODGate(model).fit(ROWS[:200]).fit_trust(ROWS[200:], true_labels[200:])(CENTERS)
    assert [output["label"] for output in outputs] == model(CENTERS)
    assert [output["score"] for output in outputs] == pytest.approx(model.predict_proba(CENTERS).max(axis=1))
    assert min(output["ood"]["p_correct"] for output in outputs) > 0.9


def test_multilabel_setfit_model_keeps_its_output():
    model = SetFitStub(CLASS_INDICES, None, "one-vs-rest")
    assert [output["output"] for output in OODGate(model).fit(ROWS[:100])(ROWS[:3])] == model(ROWS[:3])
