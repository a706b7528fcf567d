import json
import subprocess
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file
from support import BANKING_TEXT, FILM_TEXT, FILMS, MESSAGES, compute_flagged_fraction

from ood_gate import OODGate, encoders, examples
from ood_gate.encoders.model_files import load_tokenizer

_TEXTS = [*MESSAGES, "Crème  brûlée,\tplease\x1c!", "退款 refund🙏 [SEP] a\u0301", "x" * 150]


@pytest.fixture(scope="module")
def fast_gate():
    return OODGate(encoder="fast").fit(examples.banking_questions(), examples.banking_labels())


def encode_with_sentence_transformers(name):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import StaticEmbedding

    model = SentenceTransformer(modules=[StaticEmbedding.load(str(name))], device="cpu")
    return model, model.encode(_TEXTS, normalize_embeddings=True)


@pytest.mark.model
def test_both_layouts_match_sentence_transformers(tmp_path):
    model, expected = encode_with_sentence_transformers(encoders.FAST)
    model.save(str(tmp_path), create_model_card=False)
    for name in ("fast", tmp_path):
        encoder = encoders.load(name)
        assert type(encoder).__name__ == "StaticEncoder"
        np.testing.assert_allclose(encoder.embed(_TEXTS), expected, atol=1e-5)


@pytest.mark.model
def test_quantized_vocabulary_matches_sentence_transformers(tmp_path):
    tokenizer, rng = load_tokenizer(encoders.FAST), np.random.default_rng(0)
    token_count = tokenizer.get_vocab_size()
    tensors = {
        "embeddings": rng.integers(-127, 127, (50, 8), np.int8),
        "mapping": rng.integers(50, size=token_count),
        "weights": rng.random(token_count, np.float32),
    }
    save_file(tensors, tmp_path / "model.safetensors")
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "model2vec"}))
    _, expected = encode_with_sentence_transformers(tmp_path)
    np.testing.assert_allclose(encoders.load(tmp_path).embed(_TEXTS), expected, atol=1e-5)


@pytest.mark.model
def test_input_embeddings_match_transformers():
    import transformers

    table = transformers.AutoModel.from_pretrained(encoders.ENGLISH).get_input_embeddings().weight.detach().numpy()
    token_ids = transformers.AutoTokenizer.from_pretrained(encoders.ENGLISH)(_TEXTS, add_special_tokens=False).input_ids
    expected = np.array([table[ids].mean(axis=0) for ids in token_ids])
    encoder = encoders.load(f"static:{encoders.ENGLISH}")
    assert encoder.name == f"static:{encoders.ENGLISH}"
    np.testing.assert_allclose(encoder.embed(_TEXTS) * np.linalg.norm(expected, axis=1)[:, None], expected, atol=1e-6)


def test_cached_words_give_the_tokens_of_the_whole_text():
    rng, alphabet = np.random.default_rng(0), [*"ab c.'\t\n\x1c\x85\xa0\u0301\u200bÉΣİ退🙏", "[SEP]", "card", "  "]
    texts = ["".join(rng.choice(alphabet, 12)) for _ in range(1000)]
    expected = [
        encoding.ids for encoding in load_tokenizer(encoders.FAST).encode_batch(texts, add_special_tokens=False)
    ]
    assert encoders.load("fast").split_texts(texts).contents == expected


def test_text_without_tokens_has_a_unit_vector():
    assert np.linalg.norm(encoders.load("fast").embed(["", "\u200b"]), axis=1) == pytest.approx(1)


def test_fast_gate_flags_another_topic(fast_gate):
    assert compute_flagged_fraction(fast_gate, FILMS) > 0.9
    assert [verdict.is_ood for verdict in fast_gate.check([BANKING_TEXT, ""])] == [False, True]


def test_static_encoder_cannot_be_fine_tuned():
    with pytest.raises(ValueError, match="with one transformer"):
        OODGate(encoder="fast").fit(FILMS, [0, 1] * 60, fine_tune=True)


@pytest.mark.subprocess
def test_saved_fast_gate_needs_neither_torch_nor_openvino(fast_gate, tmp_path):
    fast_gate.save_pretrained(tmp_path)
    script = f"""
import sys
from ood_gate import OODGate
print(OODGate.from_pretrained({str(tmp_path)!r}, encoder="fast").check({FILM_TEXT!r})[0].distance)
assert not {{"torch", "openvino", "transformers"}} & set(sys.modules)
"""
    distance = float(subprocess.check_output([sys.executable, "-c", script]))
    assert distance == pytest.approx(fast_gate.check(FILM_TEXT)[0].distance)
