"""A Hub model loads completely and from one commit, or not at all."""

import threading
import time

import huggingface_hub
import numpy as np
import pytest
from encoder_support import (
    MODEL_SETTINGS_FILE,
    NEW_COMMIT,
    OLD_COMMIT,
    SHORT_TEXTS,
    TINY_MODEL_ID,
    build_tiny_bert,
    write_files,
)

from ood_gate import encoders
from ood_gate.encoders import loading


def test_first_load_skips_exported_weights(model_hub):
    model_hub.load_encoder()
    assert any(path.endswith("model.safetensors") for path in model_hub.requests)
    assert not any("onnx" in path for path in model_hub.requests)


@pytest.mark.parametrize("options", [{"revision": OLD_COMMIT}, {"offline": True}], ids=["commit", "offline"])
def test_cached_model_without_optional_file_needs_no_request(model_hub, options):
    expected = model_hub.load_encoder().embed(SHORT_TEXTS)
    model_hub.requests.clear()
    np.testing.assert_array_equal(model_hub.load_encoder(**options).embed(SHORT_TEXTS), expected)
    assert not model_hub.requests


def test_cached_default_model_needs_no_request_or_tokenizer_config(model_hub):
    encoders.load(encoders.ENGLISH)
    repository_directory = model_hub.cache_directory / f"models--{encoders.ENGLISH.replace('/', '--')}"
    (repository_directory / "snapshots" / OLD_COMMIT / "tokenizer_config.json").unlink(missing_ok=True)
    loading._load_named_model.cache_clear()
    model_hub.requests.clear()
    assert encoders.load(encoders.ENGLISH).revision == OLD_COMMIT
    assert not model_hub.requests


@pytest.mark.parametrize("outage", ["server_error", "connection_refused", "offline_mode"])
def test_cached_branch_loads_during_outage(model_hub, monkeypatch, outage):
    model_hub.load_encoder()
    model_hub.commits[NEW_COMMIT] = build_tiny_bert(seed=1)
    if outage == "server_error":
        model_hub.get_failure = lambda path: (503, {})
    elif outage == "connection_refused":
        model_hub.stop_listening()
    else:
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    assert model_hub.load_encoder().revision == OLD_COMMIT


@pytest.mark.skipif(huggingface_hub.__version__.startswith("0."), reason="huggingface_hub 0.x does not retry a 429")
def test_every_rate_limited_request_is_retried(model_hub):
    model_hub.get_failure = lambda path: (429, {}) if model_hub.requests.count(path) == 1 else None
    assert model_hub.load_encoder().embed(SHORT_TEXTS).shape == (2, 32)
    assert model_hub.requests.count(f"/api/models/{TINY_MODEL_ID}/revision/{OLD_COMMIT}") == 2


def test_file_listing_uses_configured_timeout(model_hub, monkeypatch):
    model_hub.load_encoder()
    (model_hub.snapshot_directory.parent.parent / "oodsim" / f"{OLD_COMMIT}.json").unlink()
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 0.05)
    model_hub.handle_error = lambda request, address: None  # The client closes the connection before the response.
    response_delay = 8
    is_loaded = threading.Event()

    def delay_response(path):
        is_loaded.wait(response_delay)

    model_hub.get_failure = delay_response
    model_hub.requests.clear()
    start_time = time.monotonic()
    model_hub.load_encoder(revision=OLD_COMMIT)
    is_loaded.set()
    assert time.monotonic() - start_time < response_delay
    assert model_hub.requests


def test_model_loads_from_mirror_without_file_listing(model_hub):
    model_hub.lists_files = False
    assert model_hub.load_encoder().embed(SHORT_TEXTS).shape == (2, 32)


def test_name_without_owner_resolves_to_sentence_transformers_model(model_hub):
    assert encoders.load("all-MiniLM-L6-v2") is encoders.load(encoders.ENGLISH)


def test_outage_does_not_resolve_name_without_owner_to_another_model(model_hub):
    model_hub.get_failure = lambda path: (503, {}) if path.startswith("/sentence-transformers/") else None
    with pytest.raises(OSError, match="HTTP 503"):
        encoders.load("tiny")


def test_partial_cache_is_completed_from_its_own_commit(model_hub, tmp_path):
    model_hub.cache_files("config.json", "model.safetensors")
    model_hub.commits[NEW_COMMIT] = build_tiny_bert(seed=1, pooling="cls_token")
    encoder = model_hub.load_encoder(revision=OLD_COMMIT)
    expected = encoders.load(write_files(model_hub.commits[OLD_COMMIT], tmp_path / "old")).embed(SHORT_TEXTS)
    assert encoder.revision == OLD_COMMIT
    np.testing.assert_array_equal(encoder.embed(SHORT_TEXTS), expected)


@pytest.mark.parametrize(
    "filename", ["modules.json", "1_Pooling/config.json", "tokenizer.json", "model.safetensors", MODEL_SETTINGS_FILE]
)
def test_offline_error_names_missing_file(model_hub, filename):
    model_hub.commits[OLD_COMMIT] = build_tiny_bert(model_settings={"prompts": {"query": "q: "}})
    model_hub.load_encoder()
    (model_hub.snapshot_directory / filename).unlink()
    with pytest.raises(OSError, match=f"{filename} is not in the cache"):
        model_hub.load_encoder(offline=True)


def test_cache_of_another_library_loads_offline_only_if_complete(model_hub):
    model_hub.cache_files("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json")  # AutoModel's
    with pytest.raises(OSError, match=r"modules\.json is not in the cache"):
        model_hub.load_encoder(offline=True)
    model_hub.cache_files("modules.json", "1_Pooling/config.json", "sentence_bert_config.json")
    assert model_hub.load_encoder(offline=True).window_size == 48
