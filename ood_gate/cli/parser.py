"""The arguments of each command. This module imports no third-party package, so that `--help` is fast."""

from argparse import ArgumentParser
from pathlib import Path

from ood_gate.cli import options
from ood_gate.cli.options import GATE_HELP, SOURCE_HELP

_EXIT_CODES = "exit codes: 0 done, 1 report or compare found a shift, 2 error"
_TABLE_HELP = ".xlsx, .csv, .tsv, .jsonl or .parquet"


def build_parser() -> ArgumentParser:
    """Build the parser of all commands. Each is run by the module of the same name in `commands`."""
    parser = ArgumentParser("oodsim", description="Has your text data moved, and which rows?", epilog=_EXIT_CODES)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary, add_arguments in (
        ("report", "tell when a log moved, in which segment, and what is new", _add_report_arguments),
        ("compare", "tell whether NEW has moved from the training rows", _add_compare_arguments),
        ("fit", "fit a gate on TRAIN, and save it", _add_fit_arguments),
        ("check", "give each row of NEW a verdict", _add_check_arguments),
        ("evaluate", "tell how well a gate detects OOD rows, or compare several", _add_evaluate_arguments),
        ("update", "add labelled rows, OOD examples or traffic to a saved gate", _add_update_arguments),
        ("serve", "answer checks over HTTP with a saved gate", _add_serve_arguments),
        ("matrix", "tell which datasets are closest to which", _add_matrix_arguments),
        ("select", "pick the rows of SOURCE that are closest to TARGET, to train on", _add_select_arguments),
        ("demo", "open the demo in a browser", _add_demo_arguments),
    ):
        add_arguments(commands.add_parser(name, help=summary, description=summary, epilog=_EXIT_CODES))
    return parser


def _add_report_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("train", metavar="GATE_OR_TRAIN", help=f"{GATE_HELP}, or else the training rows")
    parser.add_argument("new", metavar="LOGS", help=SOURCE_HELP)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="the self-contained HTML page")
    options.add_time_options(parser)
    parser.add_argument("--every", choices=("hour", "day", "week", "month"), help="the period (suits the log's span)")
    parser.add_argument("--by", metavar="COLUMN", help="each row's segment, such as its channel")
    parser.add_argument(
        "--min-share",
        type=options.parse_fraction,
        default=0.0,
        metavar="FRACTION",
        help="a smaller shift does not give exit code 1",
    )
    parser.add_argument("--to-label", type=Path, metavar="FILE", help=f"the rows most worth labelling: {_TABLE_HELP}")
    options.add_engine_options(parser)
    _add_two_sample_options(parser)


def _add_compare_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("train", metavar="GATE_OR_TRAIN", help=f"{GATE_HELP}, or else the training rows")
    parser.add_argument("new", metavar="NEW", help=SOURCE_HELP)
    parser.add_argument("-o", "--report", type=Path, metavar="FILE", help="also write a self-contained HTML page")
    parser.add_argument("--no-metrics", action="store_true", help="skip the four metrics, which is faster")
    _add_two_sample_options(parser)


def _add_two_sample_options(parser: ArgumentParser) -> None:
    _add_common_options(parser, where_destination="new_where")
    options.add_input_options(parser, file_role="new")
    options.add_training_options(parser)
    options.add_prediction_options(parser)


def _add_fit_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("train", metavar="TRAIN", help=SOURCE_HELP)
    parser.add_argument("-o", "--output", type=Path, metavar="GATE", required=True, help="the directory to save it in")
    parser.add_argument(
        "--strays", nargs="?", const="", metavar="FILE", help="list the outliers among the training rows"
    )
    parser.add_argument("--fine-tune", action="store_true", help="also train the encoder on the labels; needs torch")
    _add_common_options(parser)
    options.add_training_options(parser)
    options.add_auxiliary_file_options(parser)


def _add_check_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("gate", metavar="GATE", help=GATE_HELP)
    parser.add_argument("new", metavar="NEW", help=SOURCE_HELP)
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=f"the rows with verdicts: {_TABLE_HELP}")
    parser.add_argument("--max-error", type=options.parse_fraction, metavar="RATE", help="overrides the saved gate's")
    options.add_engine_options(parser)
    _add_common_options(parser)
    options.add_group_options(parser)
    options.add_prediction_options(parser)


def _add_evaluate_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sources", metavar="GATE_OR_TRAIN", nargs="+", help=f"{GATE_HELP}, or else the training rows")
    parser.add_argument("--in-domain", metavar="FILE", help="unseen inputs that should pass")
    parser.add_argument("--foreign", metavar="FILE", help="inputs that should be flagged")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="the plot: .png, .svg or .pdf")
    parser.add_argument(
        "--encoder", dest="encoders", metavar="MODEL", action="append", help="for a training file; repeat it to compare"
    )
    options.add_gate_options(parser, has_encoder=False)
    options.add_json_option(parser)
    options.add_input_options(parser)
    options.add_where_option(parser)
    options.add_training_options(parser)


def _add_update_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("gate", metavar="GATE", help=GATE_HELP)
    parser.add_argument(
        "train", metavar="ROWS", nargs="?", help="more training rows, such as a labelled --to-label file"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="GATE", help="the directory to save it in (the same)")
    _add_common_options(parser)
    options.add_training_options(parser)
    options.add_auxiliary_file_options(parser)


def _add_serve_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("gate", metavar="GATE", help=f"{GATE_HELP}; a directory is reloaded when it is saved again")
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
    parser.add_argument("--port", type=options.parse_port, default=8000, help="0 selects a free one (8000)")
    parser.add_argument("--shadow", action="store_true", help="record the verdicts, and block nothing")
    parser.add_argument("--log", type=Path, metavar="FILE", help="append each input and its verdict, as JSON Lines")
    parser.add_argument("--state", type=Path, metavar="FILE", help="the monitor's state (in ~/.local/state/oodsim)")
    parser.add_argument(
        "--run-length", type=float, default=1e6, metavar="N", help="the monitor's inputs to a false alarm (1000000)"
    )
    parser.add_argument("--no-auth", action="store_true", help="allow any --host without OODSIM_API_KEY")
    parser.add_argument("--alpha", type=options.parse_fraction, help="the false-alarm rate (the saved gate's)")
    options.add_encoder_options(parser)


def _add_matrix_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sources", metavar="FILE", nargs="+", help=f"two or more, each {SOURCE_HELP}")
    parser.add_argument("--metric", default="wasserstein", metavar="NAME", help="wasserstein, cosine, jsd or mauve")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="the heat map: .png, .svg or .pdf")
    parser.add_argument("--rows", type=int, metavar="N", help="the size of the samples that are compared (500)")
    options.add_encoder_options(parser)
    options.add_json_option(parser)
    options.add_input_options(parser)


def _add_select_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=f"the pool: {SOURCE_HELP}")
    parser.add_argument("target", metavar="TARGET", help="a sample of the data that the rows are for")
    parser.add_argument("--count", type=options.parse_row_count, metavar="N", required=True, help="the number of rows")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", required=True, help=f"the rows: {_TABLE_HELP}")
    options.add_encoder_options(parser)
    options.add_json_option(parser)
    options.add_input_options(parser)
    options.add_where_option(parser)
    options.add_input_options(parser, file_role="target")
    parser.set_defaults(target_where=())  # `--where` applies to SOURCE only


def _add_demo_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="by default, the first free one from 7860")


def _add_common_options(parser: ArgumentParser, where_destination: str = "where") -> None:
    options.add_gate_options(parser)
    options.add_json_option(parser)
    options.add_input_options(parser)
    options.add_where_option(parser, where_destination)
