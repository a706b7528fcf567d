"""Backend selection for gates that were saved without prompts, by 0.2.0 or earlier."""

from importlib.util import find_spec

from ood_gate.encoders.hub import ModelFiles
from ood_gate.encoders.model_files import read_model_settings


def requires_generic_backend(name: str, files: ModelFiles) -> bool:
    """Return whether such a gate embedded with sentence-transformers, and that library is installed.

    It did so if `name` lacks an owner, or if the model has a default prompt or no settings file.
    """
    settings = read_model_settings(files)
    used_sentence_transformers = name != files.name or settings is None or settings.get("default_prompt_name")
    return bool(used_sentence_transformers and find_spec("sentence_transformers"))
