import numpy as np
import pytest
from support import make_normal_vectors

from ood_gate.encoders import Windows
from ood_gate.numerics.leave_out import LeaveOutRidge
from ood_gate.preprocessing.batch import EncodedBatch
from ood_gate.scorers.discriminator import OODExampleDiscriminator


@pytest.mark.parametrize("group", [[0, 1, 2, 3], [17]])
def test_prediction_for_fitted_row_equals_refit_without_its_group(group):
    vectors, targets = make_normal_vectors(40).astype(np.float32), make_normal_vectors(40, 1, seed=1)[:, 0]
    group_ids = np.arange(40).clip(3)
    batch = EncodedBatch.from_windows(Windows(vectors, np.ones(40, int), np.ones(40, int)))
    discriminator = OODExampleDiscriminator.fit(LeaveOutRidge(vectors, group_ids, 0.3, 1.0), batch, targets)

    gram, others = discriminator.regression.kernel.compute_gram(), np.setdiff1d(np.arange(40), group)
    dual = np.linalg.solve(gram[np.ix_(others, others)] + np.eye(len(others)), targets[others])
    np.testing.assert_allclose(discriminator.predict(batch)[group], gram[np.ix_(group, others)] @ dual, atol=1e-5)
