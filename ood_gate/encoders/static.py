"""The static backend: a window's vector is the mean of a fixed vector for each token. It needs no torch."""

from collections.abc import Mapping
from itertools import chain
from pathlib import PurePosixPath
from typing import Any, Self

import numpy as np
from safetensors import safe_open

from ood_gate.encoders.hub import ModelFiles
from ood_gate.encoders.model_files import get_module_type, read_model_settings, read_tokenizer
from ood_gate.encoders.token_ids import TokenIdEncoder
from ood_gate.numerics.sparse import SparseRows

INPUT_EMBEDDINGS_PREFIX = "static:"
"""Before a transformer's name, it selects the table of input embeddings alone."""

_WINDOW_SIZE = 512  # tokens; Model2Vec truncates there
_WEIGHTS_FILE = "model.safetensors"
_TABLE_KEYS = ("embeddings", "embedding.weight")  # of Model2Vec, and of sentence-transformers
_INPUT_EMBEDDING_KEYS = ("word_embeddings.weight", "embed_tokens.weight", "tok_embeddings.weight", "wte.weight")


class StaticEncoder(TokenIdEncoder):
    """Sums the rows of `table`, which has shape (tokens, dimensions)."""

    def __init__(
        self, files: ModelFiles, directory: PurePosixPath, table: np.ndarray, settings: Mapping[str, Any]
    ) -> None:
        super().__init__(files, read_tokenizer(files, directory), _WINDOW_SIZE, settings)
        self._table = table.astype(np.float32, copy=False)
        # A text without tokens would have no direction. It gets that of the mean token.
        self._empty_vector = self._table.mean(axis=0)

    @classmethod
    def read_static_model(cls, files: ModelFiles) -> Self | None:
        """Load a Model2Vec model or a static sentence-transformers model. Return None for any other model."""
        directory = _find_static_module(files)
        if directory is None or (path := files.find_file(str(directory / _WEIGHTS_FILE))) is None:
            return None
        with safe_open(path, "numpy") as file:
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
        table = next(tensors[key] for key in _TABLE_KEYS if key in tensors)
        if "mapping" in tensors:  # tokens share the rows of a quantized vocabulary
            table = table[tensors["mapping"]]
        if "weights" in tensors:
            table = table * tensors["weights"].astype(np.float32)[:, None]
        return cls(files, directory, table, read_model_settings(files) or {})

    @classmethod
    def read_input_embeddings(cls, files: ModelFiles) -> Self:
        """Load the input embeddings of a transformer, without its layers and its prompts."""
        with safe_open(files.require_file(_WEIGHTS_FILE), "numpy") as file:
            keys = [key for key in file.keys() if key.endswith(_INPUT_EMBEDDING_KEYS)]  # noqa: SIM118
            if not keys:
                raise FileNotFoundError(f"its {_WEIGHTS_FILE} has no input embeddings")
            encoder = cls(files, PurePosixPath(), file.get_tensor(keys[0]), {})
        encoder.name = INPUT_EMBEDDINGS_PREFIX + files.name
        return encoder

    def encode_windows(self, windows: list[list[int]]) -> np.ndarray:
        counts = np.array([*map(len, windows)])
        token_ids = np.fromiter(chain.from_iterable(windows), np.int32, counts.sum())
        sums = SparseRows.from_indicators(token_ids, counts).multiply_dense(self._table)
        sums[~sums.any(axis=1)] = self._empty_vector
        return sums


def _find_static_module(files: ModelFiles) -> PurePosixPath | None:
    """Return the directory of the token table, if the model is that table and at most a normalization."""
    if files.find_optional_file("modules.json"):
        modules = files.read_json("modules.json")
        types = [get_module_type(module["type"]) for module in modules]
        is_static = types in (["StaticEmbedding"], ["StaticEmbedding", "Normalize"])
        return PurePosixPath(modules[0]["path"]) if is_static else None
    config = files.read_json("config.json") if files.find_optional_file("config.json") else {}
    return PurePosixPath() if config.get("model_type") == "model2vec" else None
