from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from encoder_support import (
    E5,
    NON_ENGLISH_TEXTS,
    VARIED_TEXTS,
    compute_cosines,
    load_int8_encoder,
    load_sentence_transformer,
    requires_x86,
)
from support import FILMS

from ood_gate import encoders
from ood_gate.encoders import ENGLISH, MULTILINGUAL


@pytest.mark.model
@pytest.mark.parametrize(("precision", "min_cosine"), [("", 0.999), ("f32", 0.99999)])
def test_english_model_matches_sentence_transformers(english_sentence_transformer, monkeypatch, precision, min_cosine):
    monkeypatch.setenv("OODSIM_PRECISION", precision)
    expected = english_sentence_transformer.encode(VARIED_TEXTS)
    assert compute_cosines(encoders.load(ENGLISH).embed(VARIED_TEXTS), expected).min() > min_cosine


@pytest.mark.model
@pytest.mark.parametrize("name", [E5, MULTILINGUAL])
def test_prompted_model_matches_sentence_transformers(name):
    model = load_sentence_transformer(name)
    encoder = encoders.load(name, prompts={"query": "query: ", "document": "passage: "})
    texts = [FILMS[0], *NON_ENGLISH_TEXTS]
    for role, prompt in encoder.prompts.items():
        expected = model.encode(texts, prompt=prompt, normalize_embeddings=True)
        assert compute_cosines(encoder.embed(texts, role), expected).min() > 0.9995
    assert encoder.encode_texts([FILMS[0], "𓀀"]).unknown_fractions.tolist() == [0, pytest.approx(0.75, abs=0.25)]


@pytest.mark.parametrize("precision", ["float", pytest.param("int8", marks=requires_x86)])
def test_embedding_is_independent_of_batch_and_threads(precision):
    encoder = load_int8_encoder(ENGLISH) if precision == "int8" else encoders.load(ENGLISH)
    expected = np.array([encoder.embed([text])[0] for text in VARIED_TEXTS])
    with ThreadPoolExecutor(16) as executor:
        concurrent_vectors = list(executor.map(lambda text: encoder.embed([text])[0], VARIED_TEXTS))
    np.testing.assert_allclose(encoder.embed(VARIED_TEXTS), expected, atol=1e-6)
    np.testing.assert_allclose(concurrent_vectors, expected, atol=1e-6)
