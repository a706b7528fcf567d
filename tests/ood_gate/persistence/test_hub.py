import os
import subprocess
import sys

import pytest

# huggingface_hub reads `HF_ENDPOINT` on import, so the client runs in a subprocess.
CLIENT_SCRIPT = """
import numpy as np, pytest
from ood_gate import OODGate
vectors = np.random.default_rng(0).normal(size=(80, 4))
gate = OODGate().fit(vectors)
gate.push_to_hub("me/gate")
assert OODGate.from_pretrained("me/gate", token="own", revision="main").check(vectors) == gate.check(vectors)
assert OODGate.from_pretrained("me/gate", local_files_only=True).check(vectors) == gate.check(vectors)
with pytest.raises(FileNotFoundError, match="no gate.json"):
    OODGate.from_pretrained("me/gate", revision="uncached", local_files_only=True)
with pytest.raises(ValueError, match="is public"):
    gate.push_to_hub("me/public")
"""


@pytest.mark.subprocess
def test_push_to_hub_round_trips_through_private_repository(mock_hub, tmp_path):
    mock_hub.repos["me/public"] = {"private": False, "files": {}}
    variables = {"HF_ENDPOINT": mock_hub.url, "HF_TOKEN": "mock", "HF_HOME": str(tmp_path), "HF_HUB_DISABLE_XET": "1"}
    subprocess.run([sys.executable, "-c", CLIENT_SCRIPT], env=os.environ | variables, check=True, timeout=60)
    assert mock_hub.repos["me/gate"]["private"]
    assert not mock_hub.repos["me/public"]["files"]
