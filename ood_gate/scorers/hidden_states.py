"""Scores from the wrapped classifier: the Mahalanobis distance of its hidden state, and the energy of its logits.

energy(x) = -log sum over classes of exp(logit)    (Liu et al., 2020)
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from ood_gate.adapters import ModelStates
from ood_gate.neighbors import Neighbors
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.scorers.base import FitContext, Scores, ScoreTerm, State
from ood_gate.scorers.mahalanobis import MahalanobisScorer
from ood_gate.scorers.training_index import TrainingIndex

MAX_HIDDEN_STATE_ROWS = 5_000  # each training row costs a forward pass of the model


@dataclass(frozen=True)
class HiddenStateScorer:
    """`mahalanobis` is fitted on the hidden states of training rows, with the model's predictions as classes."""

    name: ClassVar[str] = "model"

    mahalanobis: MahalanobisScorer

    @classmethod
    def fit(cls, training_states: ModelStates) -> Self:
        return cls(MahalanobisScorer.from_vectors(training_states.hidden, training_states.logits.argmax(axis=1)))

    def score(self, batch: EncodedBatch, neighbors: Neighbors) -> Scores:
        assert batch.states is not None
        return {
            "hidden": batch.repeat_per_window(self.mahalanobis.score_vectors(batch.states.hidden)["spread"]),
            "energy": batch.repeat_per_window(-np.logaddexp.reduce(batch.states.logits, axis=1)),
        }

    def get_terms(self, context: FitContext) -> list[ScoreTerm]:
        return [ScoreTerm("model", "hidden", 4.0, threshold=-1.0), ScoreTerm("model", "energy", 4.0, threshold=-1.0)]

    def to_state(self) -> State:
        return self.mahalanobis.to_state()

    @classmethod
    def from_state(cls, state: State, training_index: TrainingIndex) -> Self:
        return cls(MahalanobisScorer.from_state(state, training_index))
