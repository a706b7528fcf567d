"""Read and validate the files of a sentence-transformers model without importing that library."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from tokenizers import Tokenizer

from ood_gate.encoders.hub import ModelFiles, locate_model
from ood_gate.utils.fork_safety import delay_fork

_MODEL_SETTINGS_FILE = "config_sentence_transformers.json"
_WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)


def normalize_name(name: str | os.PathLike[str]) -> str:
    """Return the absolute path if `name` is a directory, and otherwise `name` as a string."""
    return os.path.abspath(name) if os.path.isdir(name) else os.fspath(name)


def get_modification_time(name: str) -> float:
    """Return the latest modification time of an entry in the directory `name`, or 0 for a Hub id."""
    if not os.path.isdir(name):
        return 0
    return max((path.lstat().st_mtime for path in Path(name).iterdir()), default=0)


@contextmanager
def wrap_load_errors(name: str) -> Iterator[None]:
    """Re-raise any error as an OSError that names the model. An ImportError already names the missing extra."""
    try:
        yield
    except ImportError, MemoryError:
        raise
    except Exception as error:  # `tokenizers` raises a plain Exception for a corrupt file.
        cause = str(error).strip().partition("\n")[0]
        raise OSError(
            f"Could not load the encoder {name!r}. Pass the Hub id or the directory of a sentence-transformers model; "
            f"its first use needs the network. Cause: {cause}"
        ) from error


@lru_cache(maxsize=1)
def load_tokenizer(name: str) -> Tokenizer:
    """Load only the tokenizer of the model `name`."""
    with delay_fork(), wrap_load_errors(name):
        return read_tokenizer(locate_model(name))


def read_tokenizer(files: ModelFiles, directory: str | PurePosixPath = "") -> Tokenizer:
    """Read `tokenizer.json` in the model's subdirectory `directory`, with truncation and padding disabled."""
    tokenizer = Tokenizer.from_file(str(files.require_file(str(PurePosixPath(directory, "tokenizer.json")))))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


def read_model_settings(files: ModelFiles) -> dict[str, Any] | None:
    """Read the model-level settings, such as prompts. Return None for an older model that has none."""
    return files.read_json(_MODEL_SETTINGS_FILE) if files.find_optional_file(_MODEL_SETTINGS_FILE) else None


def get_module_type(class_path: str) -> str:
    """Return the class name of a sentence-transformers module, or the whole `class_path` for another package's."""
    return class_path.rpartition(".")[2] if class_path.startswith("sentence_transformers.") else class_path


def require_complete_model(files: ModelFiles) -> None:
    """Download the model, and raise OSError for a missing file that sentence-transformers would silently default.

    A `find_file` call whose result is unused raises if the file may exist on the Hub but cannot be downloaded.
    """
    files.download_files()
    read_model_settings(files)
    if not files.find_file("modules.json"):
        _require_transformer(files, PurePosixPath())
        return
    for module in files.read_json("modules.json"):
        _require_module(files, module["type"], PurePosixPath(module["path"]))


def _require_module(files: ModelFiles, class_path: str, directory: PurePosixPath) -> None:
    match get_module_type(class_path):
        case "Transformer":
            files.find_file(str(directory / "sentence_bert_config.json"))
            _require_transformer(files, directory)
        case "Pooling" | "Dense":
            files.require_file(str(directory / "config.json"))
        case "Router" if files.find_file(router_config := str(directory / "router_config.json")):
            for subdirectory, route_class_path in files.read_json(router_config)["types"].items():
                _require_module(files, route_class_path, directory / subdirectory)


def _require_transformer(files: ModelFiles, directory: PurePosixPath) -> None:
    files.require_file(str(directory / "config.json"))
    files.find_file(str(directory / "tokenizer_config.json"))
    files.find_optional_file(str(directory / "tokenizer.json"))
    if not any(files.find_optional_file(str(directory / filename)) for filename in _WEIGHT_FILES):
        raise FileNotFoundError("its weights are missing")
