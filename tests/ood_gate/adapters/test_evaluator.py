"""A gated model inside `evaluate.evaluator`."""

import datasets
import evaluate
import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import BANKING, FILMS

from ood_gate import OODGate

pytestmark = pytest.mark.model


class Accuracy(evaluate.Metric):
    def _info(self):
        features = datasets.Features(dict.fromkeys(("predictions", "references"), datasets.Value("string")))
        return evaluate.MetricInfo(description="", citation="", features=features)

    def _compute(self, predictions, references):
        return {"accuracy": np.mean(np.array(predictions) == references)}


@pytest.fixture
def compute_evaluator_accuracy(monkeypatch):
    evaluator = evaluate.evaluator("text-classification")
    # evaluate 0.4.6 reads this class for any pipeline object, gated or not, and transformers 5 has removed it.
    from evaluate.evaluator.base import transformers

    monkeypatch.setattr(transformers, "TFPreTrainedModel", transformers.PreTrainedModel, raising=False)

    def compute_accuracy(model, texts, labels):
        data = datasets.Dataset.from_dict({"text": texts, "label": labels})
        return evaluator.compute(model, data, metric=Accuracy())["accuracy"]

    return compute_accuracy


def test_evaluator_accepts_a_gated_estimator(compute_evaluator_accuracy):
    model = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model.fit(FILMS[:20] + BANKING[:20], ["film"] * 20 + ["bank"] * 20)
    texts, labels = FILMS[20:40] + BANKING[20:40], ["film"] * 20 + ["bank"] * 20
    assert compute_evaluator_accuracy(OODGate(model).fit(FILMS[:40]), texts, labels) == model.score(texts, labels)


def test_evaluator_accepts_a_gated_pipeline(sentiment_pipeline, compute_evaluator_accuracy):
    texts, labels = FILMS[40:50], ["POSITIVE"] * 10
    expected = np.mean([output["label"] == "POSITIVE" for output in sentiment_pipeline(texts)])
    assert compute_evaluator_accuracy(OODGate(sentiment_pipeline).fit(FILMS[:40]), texts, labels) == expected
