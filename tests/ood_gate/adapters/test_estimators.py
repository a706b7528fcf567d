import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from support import BANKING, BANKING_TEXT, FILM_TEXT, FILMS, make_normal_vectors

from ood_gate.adapters import adapt_model


def test_pipeline_outputs_label_with_probability():
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    pipeline.fit(FILMS[:40] + BANKING[:40], ["film"] * 40 + ["bank"] * 40)
    texts = [FILM_TEXT, BANKING_TEXT]
    outputs = adapt_model(pipeline)(texts)
    assert [output["label"] for output in outputs] == ["film", "bank"]
    assert [output["score"] for output in outputs] == pipeline.predict_proba(texts).max(axis=1).tolist()
    assert adapt_model(pipeline).classes == ["bank", "film"]


def test_classifier_keeps_its_decision_threshold():
    vectors = make_normal_vectors(200)
    estimator = FixedThresholdClassifier(LogisticRegression(C=0.01), threshold=0.6).fit(vectors, vectors[:, 0] > 0)
    outputs = adapt_model(estimator)(vectors)
    assert [output["label"] for output in outputs] == estimator.predict(vectors).tolist()
    assert min(output["score"] for output in outputs) < 0.5


def test_classifier_without_probabilities_outputs_only_a_label():
    vectors = make_normal_vectors(50)
    assert adapt_model(LinearSVC().fit(vectors, vectors[:, 0] > 0))(9 * np.eye(1, 16)) == [{"label": True}]


def test_regressor_outputs_its_prediction():
    vectors = make_normal_vectors(50)
    assert adapt_model(LinearRegression().fit(vectors, vectors[:, 0]))(vectors[:2]) == pytest.approx(vectors[:2, 0])
