"""Outlier exposure (Hendrycks, Mazeika and Dietterich, 2019): learning from inputs that are known to be OOD."""

import numpy as np

from ood_gate.detector.calibration import CalibrationSet
from ood_gate.numerics.leave_out import LeaveOutRidge
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.preprocessing.dataset import EncodedDataset
from ood_gate.preprocessing.matching import NO_MATCH
from ood_gate.scorers.base import FitContext, ScoreTerm
from ood_gate.scorers.discriminator import RELATIVE_BANDWIDTH, OODExampleDiscriminator
from ood_gate.scorers.ensemble import ScoreEnsemble, score_windows

# Tuned on the validation rows of the class hold-outs.
_RIDGE = 1.0
_THRESHOLD = 0.5
_BASE_WEIGHT, _BASE_EXAMPLE_COUNT = 0.6, 20
_SIZE_EXPONENT, _MAX_SIZE_FACTOR = 0.3, 2.5  # the weight grows with this power of the example count, up to this factor
_FULL_WEIGHT_ERROR = 0.05  # 1 - AUROC
_MIN_ERROR_FACTOR = 0.1

_MAX_IN_DOMAIN_ROWS = 2_000


def add_ood_example_scorer(
    ensemble: ScoreEnsemble, calibration_set: CalibrationSet, ood_examples: EncodedDataset, context: FitContext
) -> tuple[ScoreEnsemble, CalibrationSet]:
    """Fit an `OODExampleDiscriminator` on `ood_examples` against the rows of `calibration_set`.

    Returns:
        The ensemble with the discriminator, and the calibration set with its scores. Both arguments are returned
        unchanged if those scores are constant.
    """
    in_domain = calibration_set.window_scores.batch
    negatives = np.flatnonzero(ood_examples.find_rows(in_domain) == NO_MATCH)[:_MAX_IN_DOMAIN_ROWS]
    pooled = EncodedBatch.concatenate([ood_examples.batch, in_domain.take(negatives)])
    is_ood = np.arange(len(pooled)) < len(ood_examples)
    negative_group_ids = len(ood_examples) + calibration_set.dependency_group_ids[negatives]
    group_ids = np.concatenate([ood_examples.group_ids, negative_group_ids])
    ridge = LeaveOutRidge(pooled.windows.pool_vectors(), group_ids, RELATIVE_BANDWIDTH, _RIDGE)
    scorer = OODExampleDiscriminator.fit(ridge, pooled, is_ood.astype(float))
    scores = scorer.predict(in_domain)[calibration_set.is_ordinary]
    if not scores.std():
        return ensemble, calibration_set

    weight = _compute_weight(ensemble, calibration_set, ood_examples, context)
    term = ScoreTerm("foreign", scorer.name, weight, _THRESHOLD, mean=float(scores.mean()), std=float(scores.std()))
    return ensemble.add_scorer(scorer, term), calibration_set.add_scores(scorer)


def _compute_weight(
    ensemble: ScoreEnsemble, calibration_set: CalibrationSet, ood_examples: EncodedDataset, context: FitContext
) -> float:
    """Return the discriminator's weight, which grows with the number of `ood_examples` and the error on them.

    If `ensemble` already separates the examples from all in-domain rows, the discriminator adds little but noise.
    """
    in_domain_distances = ensemble.compute_distances(calibration_set.window_scores)[calibration_set.is_ordinary]
    ood_scores = score_windows(ensemble.scorers, context.training_index, ood_examples.batch)
    error = np.mean(in_domain_distances >= ensemble.compute_distances(ood_scores)[:, None])
    error_factor = np.clip(error / _FULL_WEIGHT_ERROR, _MIN_ERROR_FACTOR, 1)
    size_factor = min((len(ood_examples) / _BASE_EXAMPLE_COUNT) ** _SIZE_EXPONENT, _MAX_SIZE_FACTOR)
    return _BASE_WEIGHT * size_factor * float(error_factor * in_domain_distances.std())
