import numpy as np
import pytest

from ood_gate.adapters import Predictions


@pytest.mark.parametrize(
    "output",
    [
        {"label": "b", "score": 0.7},
        [{"label": "a", "score": 0.3}, {"label": "b", "score": np.float64(0.7)}],
        {"sequence": "text", "labels": ["b", "a"], "scores": [0.7, 0.3]},
    ],
)
def test_from_outputs_selects_the_top_label(output):
    predictions = Predictions.from_outputs([output])
    assert (predictions.labels, predictions.confidences.tolist()) == (["b"], [0.7])


def test_from_outputs_requires_a_score():
    with pytest.raises(TypeError, match=r'predict_proba.*\{"label": \.\.\., "score": \.\.\.\}'):
        Predictions.from_outputs([{"label": True}])


@pytest.mark.parametrize("confidence", [-0.2, 87, float("nan"), None, "high"])
def test_from_columns_requires_probabilities(confidence):
    with pytest.raises(ValueError, match=r"row 1 .* from 0 to 1"):
        Predictions.from_columns(["a", "a"], ["0.5", confidence])


def test_from_columns_requires_equal_lengths():
    with pytest.raises(ValueError, match="`confidences` has 1 entries for 2 rows"):
        Predictions.from_columns(["a", "a"], [0.5])


def test_concatenate_keeps_labels_with_their_confidences():
    predictions = Predictions.from_columns(["a", "b", "c"], [0.1, 0.2, 0.3])
    result = Predictions.concatenate([predictions.take(np.array([2])), predictions.take(np.array([0, 1]))])
    assert (result.labels, result.confidences.tolist()) == (["c", "a", "b"], [0.3, 0.1, 0.2])
