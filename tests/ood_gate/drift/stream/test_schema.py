import base64
import json
import pickle

import pytest
import safetensors.numpy
from mixtures import add_retries, sample_in_domain, sample_topic

from ood_gate import OODGate

VERSION_2_ARRAY_KEYS = {
    *("blanks.wealth", "blanks.cusum", "blanks.starts", "blanks.counts"),
    *("ranks.wealth", "ranks.cusum", "ranks.starts", "ranks.larger"),
    *("spikes.wealth", "spikes.cusum", "spikes.starts"),
    *("topics.centres", "topics.edges", "topics.slopes", "topics.means"),
    *("topics.totals", "topics.counts", "topics.wealth", "topics.starts"),
    *("retries.keys", "groups.keys"),
}


def test_state_has_version_2_keys(gate):
    state = gate.monitor().state_dict()
    assert state["version"] == 2
    assert set(state) == {"version", "gate", "status", "arrays"}
    assert set(state["status"]) == {"alarm", "seen", "evidence", "alarm_at", "change_at"}
    assert set(safetensors.numpy.load(base64.b64decode(state["arrays"]))) == VERSION_2_ARRAY_KEYS


def test_restored_monitor_continues_exactly(tmp_path):
    gate = OODGate().fit(sample_in_domain(1100, 0))  # large enough for the topic detector to adapt its centres
    stream = sample_in_domain(400, 1)
    stream[190::10] = sample_topic(21, 1)
    stream = add_retries(stream, 0)
    monitor = gate.monitor()
    status_before = monitor.update(stream[:501])
    assert not status_before.alarm

    gate.save_pretrained(tmp_path)
    loaded = OODGate.from_pretrained(tmp_path).monitor()
    loaded.load_state_dict(json.loads(json.dumps(monitor.state_dict())))
    unpickled = pickle.loads(pickle.dumps(monitor))
    status_after = monitor.update(stream[501:])
    assert status_after.alarm
    for restored in (loaded, unpickled):
        assert restored.status == status_before
        assert restored.update(stream[501:]) == status_after


def test_invalid_state_leaves_monitor_unchanged(gate):
    monitor = gate.monitor()
    status, state = monitor.update(sample_in_domain(20, 1)), monitor.state_dict()
    for invalid_state, message in [
        (OODGate().fit(sample_in_domain(600, 1)).monitor().state_dict(), "another gate"),
        (json.dumps(state), "not a monitor's state"),
        (state | {"version": 99}, "not a monitor's state"),
        (state | {"arrays": state["arrays"][:400]}, "damaged"),
        (state | {"status": {}}, "damaged"),
    ]:
        with pytest.raises(ValueError, match=message):
            monitor.load_state_dict(invalid_state)
    assert monitor.status == status
