"""The commit, processor, precision and package versions with which a result was measured."""

import os
import platform
import subprocess
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Literal, NotRequired, TypedDict

REPOSITORY_ROOT = Path(__file__).parents[1]
_SOURCE_PATHSPECS = ("ood_gate", "benchmarks", ":!benchmarks/results")
# The CPU flags that decide the encoder's speed and default precision.
_INSTRUCTION_SETS = {
    "avx2": "AVX2",
    "avx512f": "AVX-512",
    "avx_vnni": "VNNI",
    "avx512_vnni": "VNNI",
    "avx512_bf16": "bf16",
}

RequestedPrecision = Literal["int8", "float"]


class Provenance(TypedDict):
    """The environment of one measurement.

    Attributes:
        commit: The short hash, with "-dirty" if the source had uncommitted changes. None outside a Git repository.
        processor: The model, the number of usable cores and the relevant instruction sets.
        precision: The arithmetic of the neural network: "int8", "bf16" or "f32". None if no network ran.
        versions: The version of Python and of each relevant package.
        is_recovered: Present if the other fields come from the Git history and not from the run. `commit` is then
            the commit that stored or documented the result.
    """

    commit: str | None
    processor: str
    precision: str | None
    versions: dict[str, str]
    is_recovered: NotRequired[bool]


def collect_provenance(precision: str | None, packages: Iterable[str] = ()) -> Provenance:
    """Return the provenance of a measurement in this process that uses oodsim and `packages`."""
    versions = {"python": platform.python_version()} | {name: version(name) for name in ("oodsim", *packages)}
    return {"commit": _get_commit(), "processor": _describe_processor(), "precision": precision, "versions": versions}


def resolve_precision(requested: RequestedPrecision | None) -> str | None:
    """Return the precision in which the English encoder runs here. A gate requests "int8", and a metric "float"."""
    if requested is None:
        return None
    from ood_gate import encoders

    return encoders.load(encoders.ENGLISH, precision=requested).precision


@cache  # the process keeps running the code that it imported, even if the repository changes
def _get_commit() -> str | None:
    try:
        commit = _run_git("rev-parse", "--short", "HEAD")
        changes = _run_git("status", "--porcelain", "--", *_SOURCE_PATHSPECS)
    except OSError, subprocess.CalledProcessError:
        return None
    return f"{commit}-dirty" if changes else commit


def _run_git(*arguments: str) -> str:
    command = ["git", "--no-optional-locks", *arguments]
    return subprocess.check_output(command, cwd=REPOSITORY_ROOT, text=True, stderr=subprocess.DEVNULL).strip()


def _describe_processor() -> str:
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    fields = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    model = fields.get("model name") or platform.processor() or platform.machine()
    flags = fields.get("flags", "").split()
    instruction_sets = dict.fromkeys(name for flag, name in _INSTRUCTION_SETS.items() if flag in flags)
    details = ", ".join([f"{os.process_cpu_count()} cores", *instruction_sets])
    return f"{model.replace('(R)', '').replace('(TM)', '')} ({details})"
