"""An encoder configuration that an earlier release saved keeps its embeddings."""

import numpy as np
import pytest
from encoder_support import SHORT_TEXTS, build_tiny_bert, load_sentence_transformer, update_json_file, write_files

from ood_gate.encoders.config import EncoderConfig


def build_legacy_json(name, prompts, embeddings):
    probe = {"probe": SHORT_TEXTS[0], "probe_vector": embeddings[0].tolist()}
    return {"name": name, "revision": None, "window": 48, "prompts": prompts, "precision": "float", **probe}


def test_legacy_config_ignores_tokenizer_config(tmp_path):
    uncased_config = EncoderConfig.create(write_files(build_tiny_bert(), tmp_path / "uncased"))
    saved = uncased_config.to_json()
    del saved["legacy"]
    cased_files = update_json_file(build_tiny_bert(), "tokenizer_config.json", do_lower_case=False)
    resaved = EncoderConfig.from_json(saved, write_files(cased_files, tmp_path / "cased")).to_json()
    expected = uncased_config.load().embed(["Film"])
    np.testing.assert_array_equal(EncoderConfig.from_json(resaved).load().embed(["Film"]), expected)


@pytest.mark.model
def test_legacy_config_uses_default_route(router_model):
    expected = router_model.encode(SHORT_TEXTS, normalize_embeddings=True)
    saved = build_legacy_json(None, {"query": "", "document": ""}, expected)
    encoder = EncoderConfig.from_json(saved, router_model).load()
    np.testing.assert_allclose(encoder.embed(SHORT_TEXTS), expected, atol=1e-5)


@pytest.mark.model
@pytest.mark.parametrize(
    "model_settings", [None, {"prompts": {"all": "a: ", "query": "q: "}, "default_prompt_name": "all"}]
)
def test_config_without_prompts_matches_encode_without_options(tmp_path, model_settings):
    directory = write_files(build_tiny_bert(model_settings=model_settings), tmp_path / "e5-small")
    expected = load_sentence_transformer(directory).encode(SHORT_TEXTS, normalize_embeddings=True)
    encoder = EncoderConfig.from_json(build_legacy_json(str(directory), {}, expected)).load()
    np.testing.assert_allclose(encoder.embed(SHORT_TEXTS, "document"), expected, atol=1e-6)
