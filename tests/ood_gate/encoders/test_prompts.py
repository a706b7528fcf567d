import numpy as np
import pytest
from encoder_support import SHORT_TEXTS, build_tiny_bert, write_files

from ood_gate import encoders
from ood_gate.encoders.config import EncoderConfig
from ood_gate.encoders.openvino.encoder import OpenVINOEncoder


@pytest.mark.parametrize(
    ("model_name", "model_settings", "user_prompts", "expected_prompts"),
    [
        ("model", None, None, ["", ""]),
        ("e5-small-v2", None, None, ["query: ", "passage: "]),
        ("multilingual-e5-large-instruct", None, None, ["", ""]),
        ("e5-base", None, {"query": ""}, ["", "passage: "]),
        ("model", {"prompts": {"query": "q: ", "passage": "p: "}}, None, ["q: ", "p: "]),
        ("model", {"prompts": {"all": "a: "}, "default_prompt_name": "all"}, {"document": "d: "}, ["a: ", "d: "]),
    ],
)
def test_user_prompts_override_model_prompts(tmp_path, model_name, model_settings, user_prompts, expected_prompts):
    directory = write_files(build_tiny_bert(model_settings=model_settings), tmp_path / model_name)
    encoder = EncoderConfig.create(directory, user_prompts).load()
    assert isinstance(encoder, OpenVINOEncoder)
    unprompted_encoder = encoders.load(write_files(build_tiny_bert(), tmp_path / "unprompted"))
    for role, prompt in zip(["query", "document"], expected_prompts, strict=True):
        expected = unprompted_encoder.embed([prompt + text for text in SHORT_TEXTS])
        np.testing.assert_array_equal(encoder.embed(SHORT_TEXTS, role), expected)


@pytest.mark.parametrize("prompts", ["query: ", {"passage": "passage: "}, {"query": None}])
def test_invalid_prompts_are_rejected(prompts):
    with pytest.raises(ValueError, match=r"`prompts` is .* Pass a dict such as"):
        EncoderConfig.create(encoders.ENGLISH, prompts)
