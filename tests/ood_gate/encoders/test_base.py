import numpy as np
import pytest
from encoder_support import compute_cosines
from support import BANKING, FILMS

from ood_gate import encoders
from ood_gate.encoders import ENGLISH


@pytest.mark.model
@pytest.mark.parametrize("backend", ["openvino", "generic"])
def test_long_text_is_split_into_prompted_windows(english_sentence_transformer, backend):
    text = " ".join(FILMS[:22] + BANKING[:22])
    prompt = "Represent this sentence for searching relevant passages: "
    source = ENGLISH if backend == "openvino" else english_sentence_transformer
    encoder = encoders.load(source, prompts={"query": prompt})
    window_texts = [text[start:end] for start, end in encoder.find_window_spans(text)]
    assert len(window_texts) > 1
    assert "".join(window_texts) == text
    expected = english_sentence_transformer.encode(window_texts, prompt=prompt)
    assert compute_cosines(encoder.encode_texts([text]).vectors, expected).min() > 0.999


@pytest.mark.parametrize("word_count", [250, 251, 252, 254, 503])
def test_prompted_window_fits_window_size(word_count):
    encoder = encoders.load(ENGLISH, prompts={"query": "a question: "})
    windows = encoder.split_texts(["word " * word_count])
    assert sum(windows.token_counts) == word_count
    assert max(map(len, windows.contents)) + 2 <= encoder.window_size


def test_overlong_prompt_is_rejected():
    with pytest.raises(ValueError, match="takes 302 of the encoder's 256 tokens"):
        encoders.load(ENGLISH, prompts={"query": "word " * 300}).embed(["text"])


def test_windows_report_unknown_token_fractions():
    windows = encoders.load(ENGLISH).encode_texts(["my refund", "refund 🙏", "🙏", ""])
    assert windows.unknown_fractions.tolist() == pytest.approx([0, 1 / 3, 1, 0])
    assert windows.take(np.array([2, 0])).unknown_fractions.tolist() == [1, 0]


def test_unknown_role_is_rejected():
    with pytest.raises(ValueError, match="`role` must be 'query' or 'document'; got 'passage'"):
        encoders.load(ENGLISH).embed(["a"], "passage")
