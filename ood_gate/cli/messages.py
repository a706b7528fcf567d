"""Format the library's errors and warnings with command-line options in place of Python parameters."""

from ood_gate.exceptions import Parameter, StructuredMessage

# These parameters have an option of the same name.
_OPTION_PARAMETERS = frozenset(
    {
        "alpha",
        "by",
        "calibration",
        "count",
        "device",
        "encoder",
        "every",
        "fine_tune",
        "foreign",
        "in_domain",
        "max_error",
        "metric",
        "min_share",
        "rows",
        "time_format",
        "traffic",
    }
)
_BOOLEAN_FLAGS = {
    ("day_first", True): "--day-first",
    ("day_first", False): "--month-first",
    ("fine_tune", True): "--fine-tune",
    ("foreign", False): "--no-foreign-label",
}
_OTHER_PARAMETERS = {
    "data": "the file",
    "inputs": "the file",
    "source": "SOURCE",
    "target": "TARGET",
    "labels": "the label column",
    "groups": "the group column",
    "times": "the time column",
    "run_length": "--run-length",
    "fit_trust": "the --validation step",
}
_READ_OPTION_HINTS = {
    "column": " Name it with --column, or with the option for that column.",
    "header": " Pass --header or --no-header.",
    "encoding": " The option is --encoding.",
    "part": " Add it to the name, as in NAME::{choice}",
}


def format_message(error: Exception | str) -> str:
    """Return the message of `error` with options for its parameters, and for a `ReadError` the option to pass."""
    if isinstance(error, StructuredMessage):
        return error.render(_format_parameter)
    # `ReadError` is recognized by its attributes, since importing `ood_gate.io` would load NumPy for `--help`.
    hint = _READ_OPTION_HINTS.get(getattr(error, "option", ""), "")
    choices = getattr(error, "choices", None) or [""]
    return str(error) + hint.format(choice=choices[0])


def _format_parameter(parameter: Parameter) -> str:
    name, value = parameter.name, parameter.value
    if isinstance(value, bool) and (name, value) in _BOOLEAN_FLAGS:
        return _BOOLEAN_FLAGS[name, value]
    if name in _OPTION_PARAMETERS:
        option = f"--{name.replace('_', '-')}"
        return option if value is ... else f"{option} {value}"
    return _OTHER_PARAMETERS.get(name, str(parameter))
