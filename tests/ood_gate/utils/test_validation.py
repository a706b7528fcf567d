import pickle

import numpy as np
import pandas as pd
import pytest

from ood_gate.exceptions import Parameter, ParameterError
from ood_gate.utils.validation import as_group_hashes, as_samples, is_missing, require_same_kind


@pytest.mark.parametrize("value", [None, float("nan"), np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")])
def test_null_value_is_missing(value):
    assert is_missing(value)


@pytest.mark.parametrize("value", ["nan", "", np.str_("NaT"), 0, 0.0, False])
def test_string_or_zero_is_not_missing(value):
    assert not is_missing(value)


def test_group_hashes_ignore_numeric_type():
    assert len(set(as_group_hashes([1, 1.0, "1", np.int64(1)], "groups", 4))) == 1


def test_error_treats_only_identifier_as_parameter():
    with pytest.raises(ParameterError, match="in `traffic`, but texts in the training sample") as error:
        require_same_kind(np.ones((1, 2)), "traffic", ["a text"], "the training sample")
    assert error.value.parameters == [Parameter("traffic")]


def test_error_keeps_parameters_after_pickling():
    with pytest.raises(ParameterError, match="Row 8 of `inputs`") as error:
        as_samples([[1.0], [np.nan]], "inputs", first_row=7)
    restored = pickle.loads(pickle.dumps(error.value))
    assert str(restored) == str(error.value)
    assert restored.parameters == [Parameter("inputs")]
