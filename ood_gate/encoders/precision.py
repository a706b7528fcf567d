"""The environment variable that overrides the precision of every backend."""

import os


def get_precision_override() -> str:
    """Return the value of `OODSIM_PRECISION`: "f32", "bf16", "int8", or "" if it is not set."""
    override = os.environ.get("OODSIM_PRECISION", "")
    if override not in ("", "f32", "bf16", "int8"):
        raise RuntimeError(f"OODSIM_PRECISION is {override!r}. Set it to f32, bf16 or int8, or leave it unset.")
    return override
