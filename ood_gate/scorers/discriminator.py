"""Kernel ridge regression that discriminates traffic or OOD examples from in-domain rows.

A row that the regression was fitted on gets its leave-group-out prediction. It is then exchangeable with a new input,
so p-values are valid for it too, as in AdaDetect (Marandon et al., 2024).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from ood_gate.neighbors import Neighbors
from ood_gate.numerics.kernel_ridge import KernelRidge
from ood_gate.numerics.leave_out import LeaveOutRidge
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.preprocessing.matching import NO_MATCH, DuplicateIndex
from ood_gate.scorers.base import Scores, State
from ood_gate.scorers.training_index import TrainingIndex

RELATIVE_BANDWIDTH = 0.3  # tuned on the validation rows of the class hold-outs


@dataclass(frozen=True)
class KernelRidgeDiscriminator:
    """An exact kernel ridge regression, whose landmarks are the rows that it was fitted on.

    Attributes:
        regression: Predicts the target of a new input.
        signatures: (landmarks,) their `EncodedBatch.signatures`, for recognizing those rows.
        leave_out_predictions: (landmarks,) the prediction for each with its group left out.
    """

    name: ClassVar[str]

    regression: KernelRidge
    signatures: np.ndarray
    leave_out_predictions: np.ndarray

    @classmethod
    def fit(cls, ridge: LeaveOutRidge, batch: EncodedBatch, targets: np.ndarray) -> Self:
        """Regress onto (rows,) `targets`. `ridge` must be built on the rows of `batch`, which must be distinct."""
        return cls(ridge.fit_regression(targets), batch.signatures, ridge.predict_leave_group_out(targets))

    def score(self, batch: EncodedBatch, neighbors: Neighbors) -> Scores:
        return {self.name: batch.repeat_per_window(self.predict(batch))}

    def predict(self, batch: EncodedBatch) -> np.ndarray:
        """Return (rows,) the predictions for `batch`: leave-group-out ones for the landmarks."""
        predictions = self.regression.predict(batch.windows.pool_vectors(), None)[:, 0]
        matches = self._landmark_index.find_rows(batch)
        return np.where(matches == NO_MATCH, predictions, self.leave_out_predictions[matches])

    def to_state(self) -> State:
        return {**self.regression.to_state(), "signatures": self.signatures, "left_out": self.leave_out_predictions}

    @classmethod
    def from_state(cls, state: State, training_index: TrainingIndex) -> Self:
        return cls(KernelRidge.from_state(state), state["signatures"], state["left_out"])

    @cached_property
    def _landmark_index(self) -> DuplicateIndex:
        kernel = self.regression.kernel
        return DuplicateIndex(self.signatures, kernel.landmarks / np.float32(kernel.scale) + kernel.centre)


class TrafficDiscriminator(KernelRidgeDiscriminator):
    """Scores high where the traffic has an excess of far rows over in-domain data. See `detector.pu_learning`."""

    name = "traffic"


class OODExampleDiscriminator(KernelRidgeDiscriminator):
    """Scores high near the known OOD examples. See `detector.outlier_exposure`."""

    name = "foreign"
