"""Optional dependencies."""

from importlib import import_module
from types import ModuleType

EXTRA_REQUIREMENTS = {
    "torch": ["sentence-transformers>=5", "torch>=2.9", "transformers>=4.57.1"],
    "ray": ["ray[data]>=2.61"],
    "demo": ["gradio>=6.34", "markdown-it-py>=4"],
    "serve": [
        "fastapi>=0.173",
        "httptools>=0.9",
        "prometheus-client>=0.20",
        "uvicorn>=1",
        "uvloop>=0.24; sys_platform != 'win32'",
    ],
}


def import_optional(module: str, extra: str) -> ModuleType:
    """Import `module`. If it is not installed, raise `ModuleNotFoundError` with the command that installs `extra`.

    >>> import_optional("json", "demo").__name__
    'json'
    """
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module.partition(".")[0]:  # `module` is installed, but one of its dependencies is not
            raise
        requirements = " ".join(f'"{requirement}"' for requirement in EXTRA_REQUIREMENTS[extra])
        raise ModuleNotFoundError(
            f"This needs oodsim's '{extra}' extra. Install it with: pip install {requirements}"
            f' (or, in a clone of oodsim: pip install ".[{extra}]")',
            name=error.name,
        ) from None
