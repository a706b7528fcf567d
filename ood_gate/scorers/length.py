"""How far a text's log length is outside the in-domain range, in standard deviations, summed over a pair's sides."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from ood_gate.neighbors import Neighbors
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.scorers.base import FitContext, Scores, ScoreTerm, State
from ood_gate.scorers.training_index import TrainingIndex
from ood_gate.scorers.weighting import compute_length_factor

_INNER_QUANTILES = (0.005, 0.995)
_OUTER_RATIO = 3  # the outer bounds lie at least this factor beyond the quartiles
_LENGTH_SMOOTHING = 20  # characters added to each length, so that very short texts do not differ much
_MIN_STD = 0.1


@dataclass(frozen=True)
class LengthScorer:
    """Two nested ranges of the log length, for each side of a pair.

    Attributes:
        inner_bounds: (2, sides) the lower and upper bound of the score `unusual_length`.
        outer_bounds: (2, sides) those of the score `implausible_length`.
        std: (sides,) the standard deviation of the log length.
    """

    name: ClassVar[str] = "length"
    needs_refit_per_fold: ClassVar[bool] = True

    inner_bounds: np.ndarray
    outer_bounds: np.ndarray
    std: np.ndarray

    @classmethod
    def fit(cls, context: FitContext, indices: np.ndarray) -> Self | None:
        if not context.is_text:
            return None
        lengths = context.training_data.batch.character_counts[indices]
        if context.calibration_data:
            input_lengths = context.calibration_data.batch.character_counts
            lengths = input_lengths if context.has_passages else np.concatenate([lengths, input_lengths])
        log_lengths = _compute_log_lengths(lengths)
        inner_bounds = np.quantile(log_lengths, _INNER_QUANTILES, axis=0)
        lower_quartile, upper_quartile = np.quantile(lengths, (0.25, 0.75), axis=0)
        lower_bound = np.minimum(inner_bounds[0], _compute_log_lengths(lower_quartile / _OUTER_RATIO))
        upper_bound = np.maximum(inner_bounds[1], _compute_log_lengths(upper_quartile * _OUTER_RATIO))
        return cls(inner_bounds, np.array([lower_bound, upper_bound]), log_lengths.std(axis=0) + _MIN_STD)

    def score(self, batch: EncodedBatch, neighbors: Neighbors) -> Scores:
        log_lengths = _compute_log_lengths(batch.character_counts)

        def compute_excess(bounds: np.ndarray) -> np.ndarray:
            excess = np.maximum(np.maximum(bounds[0] - log_lengths, log_lengths - bounds[1]), 0)
            return batch.repeat_per_window((excess / self.std).sum(axis=1))

        return {
            "unusual_length": compute_excess(self.inner_bounds),
            "implausible_length": compute_excess(self.outer_bounds),
        }

    def get_terms(self, context: FitContext) -> list[ScoreTerm]:
        # Between the two ranges, length can decide a borderline verdict, but it adds less than another topic does.
        length_factor = compute_length_factor(context)
        return [
            ScoreTerm("length", "unusual_length", 60 * length_factor, cap=0.4, mean=0.0, std=1.0),
            ScoreTerm("length", "implausible_length", 16 + 16 * length_factor, cap=2.5, mean=0.0, std=1.0),
        ]

    def to_state(self) -> State:
        return {"usual": self.inner_bounds, "plausible": self.outer_bounds, "deviation": self.std}

    @classmethod
    def from_state(cls, state: State, training_index: TrainingIndex) -> Self:
        return cls(state["usual"], state["plausible"], state["deviation"])


def _compute_log_lengths(lengths: np.ndarray) -> np.ndarray:
    return np.log(lengths + float(_LENGTH_SMOOTHING))
