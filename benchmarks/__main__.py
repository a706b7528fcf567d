"""Benchmarks for oodsim. `python -m benchmarks NAME --help` lists the options of each command."""

import argparse
import os
import sys
from importlib import import_module

# Imported on demand, because some of them load torch.
COMMAND_MODULES = {
    "detection": "benchmarks.detection.run",
    "weights": "benchmarks.detection.weights",
    "published": "benchmarks.published",
    "drift": "benchmarks.drift.run",
    "trust": "benchmarks.trust.run",
    "selection": "benchmarks.selection",
    "speed": "benchmarks.speed.run",
    "serving": "benchmarks.serving.run",
    "scale": "benchmarks.scale",
    "logs": "benchmarks.logs.run",
    "study": "benchmarks.study.run",
    "tables": "benchmarks.tables.run",
}


def main(argv: list[str]) -> int:
    """Run the command that `argv[0]` names, and return its exit code."""
    os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["DO_NOT_TRACK"] = "1"  # some peers send telemetry
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("name", choices=COMMAND_MODULES)
    name = parser.parse_args(argv[:1]).name
    module = import_module(COMMAND_MODULES[name])
    return module.main(argparse.ArgumentParser(f"python -m benchmarks {name}", description=module.__doc__), argv[1:])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
