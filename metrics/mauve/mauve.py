"""The script that `evaluate` loads from this folder."""

from ood_gate.metrics.mauve import Mauve

__all__ = ["Mauve"]
