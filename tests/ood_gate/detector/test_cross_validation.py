import numpy as np
from support import make_normal_vectors

from ood_gate import OODGate
from ood_gate.detector import cross_validation
from ood_gate.gate import get_state
from ood_gate.utils import parallel


def test_folds_exclude_test_rows_and_their_near_duplicates(monkeypatch):
    refit_scorers, score_windows = cross_validation.refit_scorers, cross_validation.score_windows
    fold_train_indices, fold_batches = [], []

    def record_refit(scorers, context, train_indices):
        fold_train_indices.append(train_indices)
        return refit_scorers(scorers, context, train_indices)

    def record_scoring(scorers, training_index, batch, exclusion):
        fold_batches.append(batch)
        return score_windows(scorers, training_index, batch, exclusion)

    monkeypatch.setattr(parallel, "get_core_count", lambda: 1)  # keeps both lists in fold order
    monkeypatch.setattr(cross_validation, "refit_scorers", record_refit)
    monkeypatch.setattr(cross_validation, "score_windows", record_scoring)
    train = np.repeat(make_normal_vectors(200), 3, axis=0) + 0.01 * make_normal_vectors(600, seed=1)
    dataset = get_state(OODGate().fit(train)).detector.training_data

    original_ids = dataset.source_indices // 3
    assert sum(map(len, fold_batches)) == 600
    for train_indices, batch in zip(fold_train_indices, fold_batches, strict=True):
        assert len(train_indices) > 500
        assert set(original_ids[train_indices]).isdisjoint(original_ids[dataset.find_rows(batch)])
