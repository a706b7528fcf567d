"""The script that `evaluate` loads from this directory."""

# For an unindented import, `evaluate` would advise installing a distribution named ood_gate, which is not this project.
try:
    from ood_gate.metrics.wasserstein import Wasserstein
except ModuleNotFoundError as error:
    raise ImportError(f"This metric needs oodsim ({error}): in a clone of oodsim, run `pip install .`") from error

__all__ = ["Wasserstein"]
