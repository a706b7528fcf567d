"""The `oodsim` command. A command's module is imported only after parsing, so that `--help` is fast."""

import json
import os
import signal
import sys
import traceback
import warnings
from contextlib import redirect_stdout
from importlib import import_module
from typing import TextIO

from ood_gate.cli.messages import format_message
from ood_gate.cli.output import remove_control_characters, render_result
from ood_gate.cli.parser import build_parser

EXIT_SUCCESS, EXIT_SHIFTED, EXIT_ERROR, EXIT_INTERRUPTED = 0, 1, 2, 130


def main(argv: list[str] | None = None) -> int:
    """Run the command in `argv`, by default `sys.argv[1:]`, and return its exit code."""
    arguments = build_parser().parse_args(argv)
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwinds the stack, which removes temporary files
    try:
        # Whatever a library prints goes to standard error, so that standard output holds valid JSON.
        with redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _print_error(message)
            result = import_module(f"{__name__}.commands.{arguments.command}").run_command(arguments)
        if result is None:
            return EXIT_SUCCESS
        _write_text(f"{json.dumps(result.data)}\n" if arguments.json else render_result(result), sys.stdout)
        return EXIT_SHIFTED if result.is_shifted else EXIT_SUCCESS
    except (ValueError, TypeError, OSError, ModuleNotFoundError) as error:
        _print_error(error)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    except Exception:  # Python's exit code for an uncaught exception would equal EXIT_SHIFTED
        _write_text(traceback.format_exc(), sys.stderr)
    return EXIT_ERROR


def _print_error(error: Exception | str) -> None:
    _write_text(f"oodsim: {remove_control_characters(format_message(error))}\n", sys.stderr)


def _write_text(text: str, stream: TextIO) -> None:
    """Write `text` to `stream`. Neither an unencodable character nor a closed pipe changes the exit code."""
    encoding = stream.encoding or "utf-8"
    try:
        stream.write(text.encode(encoding, "replace").decode(encoding))
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes again at exit
