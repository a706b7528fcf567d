"""Helpers for the encoders' tests, including a one-layer BERT with random weights that loads in milliseconds."""

import json
import os
import platform
import subprocess
import sys
from string import ascii_lowercase
from unittest import mock

import numpy as np
import pytest
from safetensors.numpy import save
from support import FILMS, MESSAGES
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from ood_gate import encoders

E5 = "intfloat/e5-small-v2"
TINY_MODEL_ID = "me/tiny"
OLD_COMMIT, NEW_COMMIT = "a" * 40, "b" * 40
MODEL_SETTINGS_FILE = "config_sentence_transformers.json"

SHORT_TEXTS = ["a fine film", "my bank card"]
NON_ENGLISH_TEXTS = ["Größe ändern", "你好，世界", "😀", "Где моя карта?"]  # noqa: RUF001
VARIED_TEXTS = [*FILMS[:15], *MESSAGES[:10], " ".join(FILMS[:15]), "ok", "", "?", *NON_ENGLISH_TEXTS]

requires_x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="int8 requires x86")


def build_tiny_bert(seed=0, dtype=np.float32, pooling="mean_tokens", model_settings=None):
    """Return the files of a sentence-transformers model with 32 dimensions, as bytes by filename."""
    special_tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = [*special_tokens, ":", *ascii_lowercase, *(f"##{letter}" for letter in ascii_lowercase)]
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))

    rng = np.random.default_rng(seed)
    tables = {"word": len(tokens), "position": 64, "token_type": 2}
    weights = {f"embeddings.{name}_embeddings.weight": rng.normal(size=(size, 32)) for name, size in tables.items()}
    attention_layers = ["self.query", "self.key", "self.value", "output.dense"]
    for name in [*(f"attention.{layer}" for layer in attention_layers), "intermediate.dense", "output.dense"]:
        weights[f"encoder.layer.0.{name}.weight"] = rng.normal(size=(32, 32)) / 6
        weights[f"encoder.layer.0.{name}.bias"] = np.zeros(32)
    for name in ("embeddings", "encoder.layer.0.attention.output", "encoder.layer.0.output"):
        weights[f"{name}.LayerNorm.weight"] = np.ones(32)
        weights[f"{name}.LayerNorm.bias"] = np.zeros(32)

    sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 1}
    sizes |= {"vocab_size": len(tokens), "max_position_embeddings": 64}
    modes = {f"pooling_mode_{mode}": mode == pooling for mode in ("mean_tokens", "cls_token")}
    json_files = {
        "config.json": {"model_type": "bert", "hidden_act": "gelu", "layer_norm_eps": 1e-12, **sizes},
        "modules.json": [
            {"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"},
            {"idx": 1, "name": "1", "path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
        ],
        "1_Pooling/config.json": {"word_embedding_dimension": 32, **modes},
        "sentence_bert_config.json": {"max_seq_length": 48},
        "tokenizer_config.json": {"tokenizer_class": "BertTokenizer"},
        **({} if model_settings is None else {MODEL_SETTINGS_FILE: model_settings}),
    }
    return {name: json.dumps(content).encode() for name, content in json_files.items()} | {
        "tokenizer.json": tokenizer.to_str().encode(),
        "model.safetensors": save({name: array.astype(dtype) for name, array in weights.items()}, {"format": "pt"}),
        "onnx/model.onnx": b"unused",
    }


def update_json_file(files, filename, **changes):
    return files | {filename: json.dumps(json.loads(files[filename]) | changes).encode()}


def write_files(files, directory):
    for filename, content in files.items():
        (directory / filename).parent.mkdir(parents=True, exist_ok=True)
        (directory / filename).write_bytes(content)
    return directory


def load_sentence_transformer(source):
    return pytest.importorskip("sentence_transformers").SentenceTransformer(str(source), device="cpu")


def load_int8_encoder(name):
    """Load `name` in int8, even on a processor where int8 is not the default."""
    with mock.patch.dict(os.environ, OODSIM_PRECISION="int8"):
        encoder = encoders.load(name, precision="int8")
    assert encoder.precision == "int8", "the bundled activation ranges were not found"
    return encoder


def compute_cosines(first, second):
    """Return the cosine of each row of `first` with the same row of `second`. Both hold unit vectors."""
    return (first * second).sum(axis=1)


def run_script(script, **environment):
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=os.environ | environment, timeout=120, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result
