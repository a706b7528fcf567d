"""The script that `evaluate` loads from this folder."""

from ood_gate.metrics.jsd import Jsd

__all__ = ["Jsd"]
