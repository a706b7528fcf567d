"""The OpenVINO backend takes only the models that it computes as sentence-transformers does."""

import json

import numpy as np
import pytest
from encoder_support import E5, SHORT_TEXTS, build_tiny_bert, load_sentence_transformer, update_json_file, write_files
from safetensors.numpy import load, save

from ood_gate import encoders
from ood_gate.encoders.hub import locate_model
from ood_gate.encoders.openvino.bert_model import read_bert_model
from ood_gate.encoders.openvino.encoder import OpenVINOEncoder

pytestmark = pytest.mark.model


def rename_layer_norm_tensors(files):
    renamed = {
        name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): tensor * 1.5
        for name, tensor in load(files["model.safetensors"]).items()
    }
    return files | {"model.safetensors": save(renamed, {"format": "pt"})}


def remove_layer_norm_eps(files):
    config = json.loads(files["config.json"])
    del config["layer_norm_eps"]
    return files | {"config.json": json.dumps(config).encode()}


UNSUPPORTED_VARIANTS = {
    "gamma_beta": rename_layer_norm_tensors,
    "default_epsilon": remove_layer_norm_eps,
    "cased": lambda files: update_json_file(files, "tokenizer_config.json", do_lower_case=False),
    "accents": lambda files: update_json_file(files, "tokenizer_config.json", strip_accents=False),
    "chinese": lambda files: update_json_file(files, "tokenizer_config.json", tokenize_chinese_chars=False),
    "special_token": lambda files: update_json_file(files, "tokenizer_config.json", mask_token="[MASK]"),
    "no_post_processor": lambda files: update_json_file(files, "tokenizer.json", post_processor=None),
    "tokenizer_args": lambda files: update_json_file(
        files, "sentence_bert_config.json", tokenizer_args={"do_lower_case": False}
    ),
}


@pytest.mark.parametrize("variant", UNSUPPORTED_VARIANTS)
def test_unsupported_bert_matches_sentence_transformers(tmp_path, variant):
    directory = write_files(UNSUPPORTED_VARIANTS[variant](build_tiny_bert()), tmp_path)
    texts = ["A Fine film", "café", "你好 bank", "a [MASK] card"]
    expected = load_sentence_transformer(directory).encode(texts, normalize_embeddings=True)
    np.testing.assert_allclose(encoders.load(directory).embed(texts), expected, atol=1e-5)


def test_bert_saved_by_sentence_transformers_is_supported(tmp_path):
    model = load_sentence_transformer(write_files(build_tiny_bert(), tmp_path / "original"))
    model.save(str(tmp_path / "saved"), create_model_card=False)
    encoder = encoders.load(tmp_path / "saved")
    assert isinstance(encoder, OpenVINOEncoder)
    expected = model.encode(SHORT_TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(encoder.embed(SHORT_TEXTS), expected, atol=1e-2)


@pytest.mark.parametrize("name", [encoders.ENGLISH, encoders.MULTILINGUAL, E5])
def test_documented_model_is_supported(name):
    assert read_bert_model(locate_model(name), check_overrides=True) is not None
