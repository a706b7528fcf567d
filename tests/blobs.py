"""Three Gaussian classes, a classifier and gates around it, for the tests of selective prediction."""

import copy
from functools import cache

import numpy as np
from sklearn.datasets import make_blobs
from sklearn.linear_model import LogisticRegression

from ood_gate import OODGate

CLASSES = np.array(["billing", "delivery", "refund"])
ROWS, CLASS_INDICES = make_blobs(3000, centers=2.5 * np.eye(3, 6), random_state=0)
LABELS = CLASSES[CLASS_INDICES]
TRAIN, VALIDATION, TEST = slice(400), slice(400, 1000), slice(1000, None)
MODEL = LogisticRegression().fit(ROWS[TRAIN], LABELS[TRAIN])
TYPICAL_ROW, AMBIGUOUS_ROW, DISTANT_ROW = np.array([[2.5, 0, 0, 0, 0, 0], [1.2, 1.2, 0, 0, 0, 0], [30, 0, 0, 0, 0, 0]])


def create_gate():
    """Return a gate around `MODEL`, fitted on `TRAIN`. The caller may modify it."""
    return copy.copy(_fit_gate())


def create_selective_gate():
    """Return `create_gate()` after `fit_trust` on `VALIDATION`. The caller may modify it."""
    return copy.copy(_fit_selective_gate())


def get_verdict_field(outputs, name):
    return np.array([output["ood"][name] for output in outputs])


def predict_p_correct(gate, rows=ROWS[TEST][:200]):
    return get_verdict_field(gate(rows), "p_correct")


def build_prediction_log(rows):
    return {"predictions": MODEL.predict(rows), "confidences": MODEL.predict_proba(rows).max(axis=1)}


@cache
def _fit_gate():
    return OODGate(MODEL).fit(ROWS[TRAIN], LABELS[TRAIN])


@cache
def _fit_selective_gate():
    return create_gate().fit_trust(ROWS[VALIDATION], LABELS[VALIDATION])
