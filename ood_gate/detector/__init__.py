"""The OOD detector: `fit.py` builds a `Detector`, which maps inputs to a `ScoredBatch` of distances and p-values."""

from ood_gate.detector.detector import Detector
from ood_gate.detector.drift_reference import DriftReference
from ood_gate.detector.scored_batch import ScoredBatch

__all__ = ["Detector", "DriftReference", "ScoredBatch"]
