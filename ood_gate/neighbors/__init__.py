"""Nearest-neighbour search: exhaustive for small sets of points, and through an inverted file for large ones."""

from ood_gate.neighbors.index import Index, Neighbors

__all__ = ["Index", "Neighbors"]
