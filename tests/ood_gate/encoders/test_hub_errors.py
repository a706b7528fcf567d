"""A failed download of an encoder or of a gate reports its root cause."""

import pytest
from encoder_support import OLD_COMMIT
from support import make_normal_vectors

from ood_gate import OODGate


@pytest.mark.parametrize("failing_filename", ["config.json", "model.safetensors"])
@pytest.mark.parametrize("status_code", [401, 403, 429])
def test_encoder_download_error_names_http_status(model_hub, status_code, failing_filename):
    model_hub.get_failure = lambda path: (status_code, {}) if path.endswith(failing_filename) else None
    with pytest.raises(OSError, match=f"Could not load the encoder.*HTTP {status_code}"):
        model_hub.load_encoder()


@pytest.mark.parametrize(
    ("failure", "error_type", "message"),
    [
        ((404, {"X-Error-Code": "EntryNotFound"}), FileNotFoundError, "no gate.json.*HTTP 404"),
        ((401, {"X-Error-Code": "RepoNotFound"}), FileNotFoundError, "`token` if it is private.*HTTP 401"),
        ((401, {"X-Error-Code": "GatedRepo"}), PermissionError, "HTTP 401"),
        ((401, {"X-Error-Message": "Invalid credentials in Authorization header"}), PermissionError, "Invalid cred"),
        ((403, {}), PermissionError, "HTTP 403 Forbidden"),
        ((429, {}), ConnectionError, "HTTP 429 Too Many Requests"),
        (None, ConnectionError, "refused"),
    ],
)
def test_gate_download_error_names_cause(model_hub, failure, error_type, message):
    model_hub.get_failure = lambda path: failure
    if failure is None:
        model_hub.stop_listening()
    with pytest.raises(error_type, match=message):
        OODGate.from_pretrained("alice/gate")


def test_local_directory_shadows_hub_gate_only_if_it_matches_whole_id(model_hub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    vectors = make_normal_vectors(80, 4)
    OODGate(alpha=0.1).fit(vectors).save_pretrained("uploaded")
    model_hub.commits[OLD_COMMIT] = {path.name: path.read_bytes() for path in (tmp_path / "uploaded").iterdir()}
    (tmp_path / "alice").mkdir()
    assert OODGate.from_pretrained("alice/gate").alpha == 0.1

    model_hub.requests.clear()
    OODGate(alpha=0.2).fit(vectors).save_pretrained("alice/gate")
    assert OODGate.from_pretrained("alice/gate").alpha == 0.2
    for path in ("./absent", "../absent", "absent", "alice/gate/absent", "alice/gate/gate.json"):
        with pytest.raises(FileNotFoundError, match=r"no gate\.json"):
            OODGate.from_pretrained(path)
    assert not model_hub.requests
