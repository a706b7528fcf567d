import pytest
from support import BANKING, FILMS

from ood_gate import OODGate

OUTLIERS = [BANKING[0], "Preheat the oven and grease two baking tins.", "The striker scored twice in extra time."]


@pytest.mark.parametrize("seed", range(5))
def test_check_training_gives_outliers_small_p_values(seed):
    verdicts = OODGate(seed=seed).fit(FILMS + OUTLIERS).check_training()
    assert list(verdicts) == list(range(123))
    assert verdicts[120].p_value <= 0.05
    assert verdicts[121].p_value <= 0.05
    assert verdicts[122].p_value <= 0.1  # this row is near the threshold
