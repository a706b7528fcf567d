"""The options that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from typing import TypedDict, cast

SOURCE_HELP = (
    "a file, a directory, a quoted glob, a Hub id, or - for standard input; NAME::PART chooses a sheet or split"
)
GATE_HELP = "a saved gate's directory or Hub id"
DEFAULT_ALPHA = 0.05


class GateOptions(TypedDict, total=False):
    alpha: float
    encoder: str
    device: str
    ignore: list[str]


def parse_fraction(text: str) -> float:
    """Parse a fraction from 0 to 1, written as 0.02 or 2%."""
    message = f"{text} is not a fraction from 0 to 1. Pass a number such as 0.02, or 2%"
    try:
        value = parse_number_or_percentage(text)
    except ValueError:
        raise ArgumentTypeError(message) from None
    if not 0 <= value <= 1:
        raise ArgumentTypeError(message)
    return value


def parse_number_or_percentage(text: str) -> float:
    """Parse "0.5" or "50%" as 0.5."""
    return float(text[:-1]) / 100 if text.endswith("%") else float(text)


def parse_port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65_535:
        raise ArgumentTypeError(f"{text} is not a port. Pass a number from 0 to 65535")
    return int(text)


def add_json_option(parser: ArgumentParser) -> None:
    """Add `--json`, which every command that returns a `CommandResult` needs."""
    parser.add_argument("--json", action="store_true", help="print one JSON object, and nothing else")


def add_gate_options(parser: ArgumentParser, *, has_encoder: bool = True) -> None:
    """Add the options that `get_gate_options` reads."""
    parser.add_argument(
        "--alpha", type=parse_fraction, help=f"the false-alarm rate ({DEFAULT_ALPHA}, or the saved gate's)"
    )
    add_encoder_options(parser, has_encoder=has_encoder)
    parser.add_argument(
        "--ignore",
        choices=("language", "length"),
        action="append",
        help="a difference of form that a new gate should not flag; repeat it for both",
    )


def add_encoder_options(parser: ArgumentParser, *, has_encoder: bool = True) -> None:
    if has_encoder:
        parser.add_argument("--encoder", metavar="MODEL", help="fast, or a sentence-transformers Hub id or directory")
    parser.add_argument("--device", help="where the encoder runs: cpu, cuda or cuda:1 (a GPU, if torch has one)")


def get_gate_options(arguments: Namespace) -> GateOptions:
    """Return the keyword arguments of `OODGate` that are set in `arguments`."""
    values = {name: getattr(arguments, name, None) for name in GateOptions.__annotations__}
    return cast(GateOptions, {name: value for name, value in values.items() if value is not None})


def add_input_options(parser: ArgumentParser, file_role: str | None = None) -> None:
    """Add the options that `InputOptions` reads. With `file_role="new"`, add `--new-column` and so on, for one file."""
    prefix = f"--{file_role}-" if file_role else "--"
    group = parser.add_argument_group(
        f"reading the {file_role} rows, where they differ" if file_role else "reading files"
    )
    group.add_argument(f"{prefix}column", metavar="NAME", help="the texts or vectors, by name or by number from 1")
    group.add_argument(f"{prefix}pair-column", metavar="NAME", help="the second text of each pair")
    group.add_argument(f"{prefix}header", action=BooleanOptionalAction, help="whether there is a header (inferred)")
    group.add_argument(f"{prefix}encoding", metavar="NAME", help="such as utf-8 or cp1251 (detected)")


def add_where_option(parser: ArgumentParser, destination: str = "where") -> None:
    """Add `--where`. With `destination="new_where"`, it applies to the new rows only."""
    parser.add_argument(
        "--where",
        dest=destination,
        type=_parse_condition,
        action="append",
        metavar="COLUMN=VALUE",
        help="read only such rows; repeat it for other values of that column, or for other columns",
    )


def _parse_condition(text: str) -> tuple[str, str]:
    column, separator, value = text.partition("=")
    if not column or not separator or column.endswith(("!", "<", ">")) or value.startswith("="):
        raise ArgumentTypeError(f"{text} is not COLUMN=VALUE. Pass an equality such as channel=web")
    return column.strip(), value


def add_time_options(parser: ArgumentParser) -> None:
    """Add the options that `TimeAxis` reads."""
    group = parser.add_argument_group("the rows' times")
    group.add_argument(
        "--time",
        metavar="COLUMN",
        action="append",
        help="each row's time (timestamp, date and the like); repeat it to join a date and a clock time",
    )
    order = group.add_mutually_exclusive_group()
    order.add_argument("--day-first", action="store_const", const=True, help="03/04 is the third of April")
    order.add_argument("--month-first", action="store_const", const=False, dest="day_first", help="03/04 is in March")
    group.add_argument(
        "--time-format", metavar="FORMAT", help="a strptime pattern such as %%y/%%m/%%d, or a zone as in IST=+0530"
    )


def add_engine_options(parser: ArgumentParser) -> None:
    """Add the options that `create_engine` and `Log` take."""
    group = parser.add_argument_group("large logs")
    group.add_argument(
        "--engine",
        choices=("local", "ray"),
        default="local",
        help="ray uses the cluster that RAY_ADDRESS names, or starts one on this machine (local)",
    )
    group.add_argument("--sample", type=parse_row_count, metavar="N", help="use only N random rows, for a quick look")


def parse_row_count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text} is not a positive number of rows. Pass an integer such as 20000")
    return int(text)


def add_training_options(parser: ArgumentParser) -> None:
    """Add the options that `LabelledTable` and `TrainingRows` read."""
    group = parser.add_argument_group("the training rows")
    label_options = group.add_mutually_exclusive_group()
    label_options.add_argument(
        "--label-column",
        metavar="NAME",
        action="append",
        help="their classes (label, intent and the like); repeat it for one column per class",
    )
    label_options.add_argument(
        "--no-label-column", action="store_true", help="use no labels, whatever the columns' names"
    )
    group.add_argument("--label-separator", metavar="TEXT", help="the separator of several labels in one cell")
    ood_options = group.add_mutually_exclusive_group()
    ood_options.add_argument(
        "--foreign-label", metavar="LABEL", action="append", help="marks OOD rows (out_of_scope and the like)"
    )
    ood_options.add_argument("--no-foreign-label", action="store_true", help="take every label as a class")
    add_group_options(parser)


def add_group_options(parser: ArgumentParser) -> None:
    """Add the options that `GroupColumn` reads."""
    group = parser.add_argument_group("related rows").add_mutually_exclusive_group()
    group.add_argument(
        "--group-column", metavar="NAME", help="identifies dependent rows (conversation_id, thread_id or chat_id)"
    )
    group.add_argument("--no-group-column", action="store_true", help="use no groups, whatever the columns' names")


def add_auxiliary_file_options(parser: ArgumentParser) -> None:
    """Add the options that `AuxiliaryFiles` reads."""
    group = parser.add_argument_group("auxiliary data")
    group.add_argument("--foreign", metavar="FILE", help="inputs that are known to be OOD")
    group.add_argument("--traffic", metavar="FILE", help="unlabelled inputs from production")
    group.add_argument("--calibration", metavar="FILE", help="in-domain inputs, if they differ from the training rows")
    group.add_argument("--validation", metavar="FILE", help="unseen labelled rows, with the model's predictions if any")
    group.add_argument(
        "--max-error",
        type=parse_fraction,
        metavar="RATE",
        help="abstain where needed to keep the error rate of accepted predictions below this",
    )
    add_prediction_options(parser)


def add_prediction_options(parser: ArgumentParser) -> None:
    """Add the options that `PredictionColumns` reads."""
    group = parser.add_argument_group("the model's predictions")
    group.add_argument("--prediction-column", metavar="NAME", help="the predicted label (prediction)")
    group.add_argument("--confidence-column", metavar="NAME", help="that label's probability (confidence)")
