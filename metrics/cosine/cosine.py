"""The script that `evaluate` loads from this folder."""

from ood_gate.metrics.cosine import Cosine

__all__ = ["Cosine"]
