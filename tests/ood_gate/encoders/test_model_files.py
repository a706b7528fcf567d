import pytest
from encoder_support import build_tiny_bert, write_files

from ood_gate import encoders


@pytest.mark.parametrize("filename", ["config.json", "modules.json", "tokenizer.json", "model.safetensors"])
def test_corrupt_file_error_names_encoder(tmp_path, filename):
    files = build_tiny_bert()
    files[filename] = files[filename][:40]
    with pytest.raises(OSError, match=f"Could not load the encoder '.*{tmp_path.name}'"):
        encoders.load(write_files(files, tmp_path))


@pytest.mark.parametrize("subdirectory", ["", "absent"])
def test_directory_without_model_is_rejected(tmp_path, subdirectory):
    with pytest.raises(OSError, match="Could not load the encoder"):
        encoders.load(tmp_path / subdirectory)


@pytest.mark.model
def test_model_without_vocabulary_is_rejected(tmp_path):
    pytest.importorskip("sentence_transformers")
    (write_files(build_tiny_bert(), tmp_path) / "tokenizer.json").unlink()
    with pytest.raises(OSError, match="Could not load the encoder"):
        encoders.load(tmp_path)
