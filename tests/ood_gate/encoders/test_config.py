import json
import pickle

import numpy as np
import pytest
from encoder_support import NEW_COMMIT, OLD_COMMIT, SHORT_TEXTS, TINY_MODEL_ID, build_tiny_bert, write_files

from ood_gate.encoders.config import EncoderConfig


def test_new_config_refreshes_branch(model_hub):
    EncoderConfig.create(TINY_MODEL_ID)
    model_hub.requests.clear()
    assert EncoderConfig.create(TINY_MODEL_ID).revision == OLD_COMMIT
    assert len(model_hub.requests) == 1
    model_hub.commits[NEW_COMMIT] = build_tiny_bert(seed=1)
    assert EncoderConfig.create(TINY_MODEL_ID).revision == NEW_COMMIT


def test_saved_config_without_revision_uses_cached_branch(model_hub):
    saved = EncoderConfig.create(TINY_MODEL_ID).to_json() | {"revision": None}
    model_hub.commits[NEW_COMMIT] = build_tiny_bert(seed=1)
    model_hub.requests.clear()
    assert EncoderConfig.from_json(saved).load().revision == OLD_COMMIT
    assert not model_hub.requests


def test_saved_config_uses_cached_commit_after_branch_refresh(model_hub):
    saved = EncoderConfig.create(TINY_MODEL_ID).to_json()
    model_hub.commits[NEW_COMMIT] = build_tiny_bert(seed=1)
    EncoderConfig.create(TINY_MODEL_ID)
    model_hub.requests.clear()
    assert EncoderConfig.from_json(saved).load().revision == OLD_COMMIT
    assert not model_hub.requests


def test_saved_config_falls_back_to_main_only_for_same_model(model_hub, tmp_path):
    saved = json.loads(json.dumps(EncoderConfig.create(TINY_MODEL_ID).to_json()))
    assert saved["revision"] == OLD_COMMIT
    model_hub.commits[NEW_COMMIT] = build_tiny_bert(seed=1)
    assert EncoderConfig.from_json(saved, cache_dir=tmp_path / "1").load().revision == OLD_COMMIT
    original_files = model_hub.commits.pop(OLD_COMMIT)
    with pytest.raises(ValueError, match="differs from the one"):
        EncoderConfig.from_json(saved, cache_dir=tmp_path / "2")
    model_hub.commits["c" * 40] = original_files
    assert EncoderConfig.from_json(saved, cache_dir=tmp_path / "3").load().revision == "c" * 40


def test_pickle_excludes_model_and_token(model_hub):
    saved = EncoderConfig.create(TINY_MODEL_ID, {"query": "q: "}).to_json()
    config = EncoderConfig.from_json(saved, token="mock-token")
    pickled = pickle.dumps(config)
    assert len(pickled) < 2_000
    assert b"mock-token" not in pickled
    np.testing.assert_array_equal(pickle.loads(pickled).load().embed(SHORT_TEXTS), config.load().embed(SHORT_TEXTS))


def test_moved_directory_requires_override(tmp_path):
    saved = EncoderConfig.create(write_files(build_tiny_bert(), tmp_path / "old")).to_json()
    new_directory = (tmp_path / "old").rename(tmp_path / "new")
    with pytest.raises(FileNotFoundError, match="If the encoder has moved, pass its new directory as `encoder`"):
        EncoderConfig.from_json(saved)
    assert EncoderConfig.from_json(saved, new_directory).to_json()["name"] == str(new_directory)


def test_encoder_object_requires_override():
    saved = EncoderConfig.create(lambda texts: np.ones((len(texts), 2))).to_json()
    with pytest.raises(ValueError, match="fitted with an encoder object"):
        EncoderConfig.from_json(saved)
