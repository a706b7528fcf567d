import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from support import make_normal_vectors

from ood_gate.numerics.logistic import fit_logistic

FEATURES = make_normal_vectors(150, 3)
OUTCOMES = FEATURES[:, 0] + make_normal_vectors(150, 1, seed=1)[:, 0] > 0
PRIOR_STD = 2.0


@pytest.fixture(scope="module")
def fit():
    return fit_logistic(FEATURES, OUTCOMES, np.zeros(3), np.full(3, PRIOR_STD))


def fit_oracle(features, outcomes):
    return LogisticRegression(C=PRIOR_STD**2, fit_intercept=False, tol=1e-8).fit(features, outcomes)


def test_weights_match_scikit_learn(fit):
    assert fit.weights == pytest.approx(fit_oracle(FEATURES, OUTCOMES).coef_[0], abs=1e-4)


def test_held_out_logits_match_refitting(fit):
    for row in range(10):
        oracle = fit_oracle(np.delete(FEATURES, row, axis=0), np.delete(OUTCOMES, row))
        assert fit.held_out_logits[row] == pytest.approx(oracle.decision_function(FEATURES[[row]])[0], abs=0.01)
