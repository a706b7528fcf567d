import sys

import numpy as np
import pytest
from encoder_support import (
    OLD_COMMIT,
    SHORT_TEXTS,
    TINY_MODEL_ID,
    build_tiny_bert,
    load_sentence_transformer,
    write_files,
)
from support import FILMS

from ood_gate import encoders
from ood_gate.encoders import loading
from ood_gate.encoders.config import EncoderConfig
from ood_gate.encoders.generic import GenericEncoder


@pytest.mark.parametrize("interface", ["function", "embed_documents", "encode"])
def test_user_encoder_receives_prompted_texts_in_bounded_batches(interface):
    batches = []

    def encode_lengths(texts):
        batches.append(texts)
        return [[len(text), 1.0] for text in texts]

    client_class = type("Client", (), {interface: staticmethod(encode_lengths)})
    encoder = encoders.load(encode_lengths if interface == "function" else client_class(), prompts={"document": "d: "})
    windows = encoder.encode_texts(["x" * length for length in range(200)], "document")
    assert max(map(len, batches)) == 64
    np.testing.assert_allclose(windows.vectors[:, 0] / windows.vectors[:, 1], np.arange(200) + 3, rtol=1e-5)
    assert not windows.unknown_fractions.any()


def test_object_without_encode_method_is_rejected():
    with pytest.raises(TypeError, match="`embed_documents` or `encode` method"):
        encoders.load(3)


def test_wrong_output_length_is_rejected():
    with pytest.raises(ValueError, match="1 rows for 2 texts"):
        encoders.load(lambda texts: np.ones((1, 3))).embed(["a", "b"])


def test_missing_sentence_transformers_error_names_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ModuleNotFoundError, match="'torch' extra"):
        encoders.load(write_files(build_tiny_bert(pooling="cls_token"), tmp_path))


@pytest.mark.model
def test_embeddings_match_sentence_transformer_object(english_sentence_transformer):
    model, texts = english_sentence_transformer, FILMS[:3]
    encoder = encoders.load(model, prompts={"document": "passage: "})
    assert isinstance(encoder, GenericEncoder)
    np.testing.assert_allclose(encoder.embed(texts), model.encode(texts), atol=1e-5)
    np.testing.assert_allclose(encoder.embed(texts, "document"), model.encode(texts, prompt="passage: "), atol=1e-5)
    assert encoder.encode_texts(["card 🙏", "card"]).unknown_fractions.tolist() == [0.5, 0]


@pytest.mark.model
@pytest.mark.parametrize("options", [{"dtype": np.float16}, {"pooling": "cls_token"}], ids=["fp16", "cls"])
def test_partial_cache_is_completed(model_hub, tmp_path, capfd, options):
    files = model_hub.commits[OLD_COMMIT] = build_tiny_bert(**options)
    expected = load_sentence_transformer(write_files(files, tmp_path / "complete")).encode(
        SHORT_TEXTS, normalize_embeddings=True
    )
    model_hub.cache_files("config.json", "model.safetensors")
    capfd.readouterr()
    encoder = model_hub.load_encoder()
    assert isinstance(encoder, GenericEncoder)
    assert "it/s" not in capfd.readouterr().err
    np.testing.assert_allclose(encoder.embed(SHORT_TEXTS), expected, atol=2e-3)

    model_hub.requests.clear()
    assert not model_hub.load_encoder(revision=OLD_COMMIT).encode_texts(SHORT_TEXTS).unknown_fractions.any()
    assert not model_hub.requests


@pytest.mark.model
def test_cache_of_openvino_backend_is_usable(model_hub, monkeypatch):
    pytest.importorskip("sentence_transformers")
    expected = model_hub.load_encoder().embed(SHORT_TEXTS)
    monkeypatch.setattr(loading, "_read_openvino_model", lambda *arguments: None)
    encoder = model_hub.load_encoder()
    assert isinstance(encoder, GenericEncoder)
    np.testing.assert_allclose(encoder.embed(SHORT_TEXTS), expected, atol=1e-2)


@pytest.mark.model
def test_sentence_transformers_home_is_ignored(model_hub, tmp_path, monkeypatch):
    pytest.importorskip("sentence_transformers")
    model_hub.commits[OLD_COMMIT] = build_tiny_bert(pooling="cls_token")
    monkeypatch.setenv("SENTENCE_TRANSFORMERS_HOME", str(tmp_path / "other_cache"))
    assert encoders.load(TINY_MODEL_ID).embed(SHORT_TEXTS).shape == (2, 32)


@pytest.mark.model
def test_code_in_hub_repository_is_not_executed(model_hub, tmp_path):
    pytest.importorskip("sentence_transformers")
    marker_path = tmp_path / "executed"
    files = model_hub.commits[OLD_COMMIT]
    files["modules.json"] = files["modules.json"].replace(b"sentence_transformers.models.Pooling", b"custom.Pooling")
    files["custom.py"] = f"open({str(marker_path)!r}, 'w').close()".encode()
    model_hub.cache_files("custom.py")
    with pytest.raises((OSError, ImportError)):
        model_hub.load_encoder()
    assert not marker_path.exists()


@pytest.fixture
def router_hub(model_hub, router_model, tmp_path):
    """`model_hub`, serving `router_model`."""
    directory = tmp_path / "router"
    router_model.save(str(directory), create_model_card=False)
    paths = [path for path in directory.rglob("*") if path.is_file()]
    model_hub.commits[OLD_COMMIT] = {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
    return model_hub


@pytest.mark.model
@pytest.mark.parametrize("by_name", [False, True])
def test_router_encodes_each_role_on_its_route(router_model, router_hub, by_name):
    source = TINY_MODEL_ID if by_name else router_model
    encoder = EncoderConfig.from_json(EncoderConfig.create(source).to_json(), source).load()
    for role, encode in {"query": router_model.encode_query, "document": router_model.encode_document}.items():
        expected = encode(SHORT_TEXTS, normalize_embeddings=True)
        np.testing.assert_allclose(encoder.embed(SHORT_TEXTS, role), expected, atol=1e-5)
    assert [len(encoder.find_window_spans("a " * 30, role)) for role in ("query", "document")] == [2, 1]


@pytest.mark.model
def test_offline_error_names_missing_route_file(router_hub):
    router_hub.load_encoder()
    (router_hub.snapshot_directory / "query_0_Transformer/tokenizer_config.json").unlink()
    with pytest.raises(OSError, match=r"query_0_Transformer/tokenizer_config\.json is not in the cache"):
        router_hub.load_encoder(offline=True)
