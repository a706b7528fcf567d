import pytest

from ood_gate.cli.messages import format_message
from ood_gate.exceptions import Parameter, ParameterError
from ood_gate.io import ReadError


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (Parameter("max_error"), "--max-error"),
        (Parameter("every", "week"), "--every week"),
        (Parameter("day_first", False), "--month-first"),
        (Parameter("times"), "the time column"),
        (Parameter("seed", 3), "`seed=3`"),
    ],
)
def test_parameter_is_formatted_as_option(parameter, expected):
    assert format_message(ParameterError(t"Check {parameter}.")) == f"Check {expected}."


def test_data_that_resembles_parameter_is_unchanged():
    assert format_message(ValueError("No column '`alpha`' or 'max_error='.")) == "No column '`alpha`' or 'max_error='."


def test_read_error_gets_hint_with_first_choice():
    assert format_message(ReadError("Choose one.", "part", ["May", "June"])).endswith("as in NAME::May")
