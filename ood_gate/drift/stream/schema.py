"""The format of `Monitor.state_dict`. Every stored key is spelt out here; changing one needs a migration."""

import base64
import hashlib
from collections.abc import Mapping
from typing import Any, Protocol

import safetensors.numpy

from ood_gate.detector import DriftReference
from ood_gate.drift.results import Status
from ood_gate.drift.stream.detector import StreamDetector
from ood_gate.drift.stream.migrations import migrate_version_1
from ood_gate.exceptions import Parameter, ParameterError
from ood_gate.stats.change_detection import StateArrays
from ood_gate.stats.conformal import Calibration

STATE_VERSION = 2


class _Component(Protocol):
    arrays: StateArrays


def serialize_state(detector: StreamDetector, status: Status, calibration: Calibration) -> dict[str, Any]:
    """Return `detector` and `status` as JSON values, with a fingerprint of the gate's `calibration`."""
    return {
        "version": STATE_VERSION,
        "gate": _compute_fingerprint(calibration),
        "status": {
            "alarm": status.alarm,
            "seen": status.seen,
            "evidence": status.evidence,
            "alarm_at": status.alarm_at,
            "change_at": status.change_at,
        },
        "arrays": base64.b64encode(safetensors.numpy.save(_collect_arrays(detector))).decode(),
    }


def deserialize_state(
    state: Mapping[str, Any], calibration: Calibration, reference: DriftReference
) -> tuple[StreamDetector, Status]:
    """Return the detector and the status in `state`, which must be of the gate with `calibration` and `reference`."""
    parameter = Parameter("state")
    if not isinstance(state, Mapping) or state.get("version") not in (1, STATE_VERSION):
        raise ParameterError(
            t"{parameter} is not a monitor's state of a known version. Pass what `state_dict()` returned."
        )
    if state.get("gate") != _compute_fingerprint(calibration):
        raise ParameterError(t"{parameter} is from a monitor on another gate. Load that gate, or start a new monitor.")
    detector = StreamDetector(calibration, reference)
    try:
        saved_status = state["status"]
        status = Status(
            alarm=saved_status["alarm"],
            seen=saved_status["seen"],
            evidence=saved_status["evidence"],
            alarm_at=saved_status["alarm_at"],
            change_at=saved_status["change_at"],
        )
        arrays = safetensors.numpy.load(base64.b64decode(state["arrays"]))
        if state["version"] == 1:
            arrays = migrate_version_1(arrays, _collect_arrays(detector), calibration)
        for prefix, component, keys in _list_components(detector):
            component.arrays = {key: arrays[f"{prefix}.{key}"].copy() for key in keys}
    except (KeyError, TypeError, ValueError, safetensors.SafetensorError) as error:
        raise ParameterError(t"{parameter} is damaged. Load an earlier state, or start a new monitor.") from error
    return detector, status


def _list_components(detector: StreamDetector) -> list[tuple[str, _Component, tuple[str, ...]]]:
    """Return each stateful part of `detector` with its prefix and keys. An array is stored as "prefix.key"."""
    components: list[tuple[str, _Component | None, tuple[str, ...]]] = [
        ("blanks", detector.blanks, ("wealth", "cusum", "starts", "counts")),
        ("ranks", detector.ranks, ("wealth", "cusum", "starts", "larger")),
        ("spikes", detector.spikes, ("wealth", "cusum", "starts")),
        ("topics", detector.topics, ("centres", "edges", "slopes", "means", "totals", "counts", "wealth", "starts")),
        ("retries", detector.text_window, ("keys",)),
        ("groups", detector.group_window, ("keys",)),
    ]
    return [(prefix, component, keys) for prefix, component, keys in components if component is not None]


def _collect_arrays(detector: StreamDetector) -> StateArrays:
    components = _list_components(detector)
    return {f"{prefix}.{key}": component.arrays[key] for prefix, component, keys in components for key in keys}


def _compute_fingerprint(calibration: Calibration) -> str:
    return hashlib.sha256(calibration.distances.astype("<f4").tobytes()).hexdigest()[:16]
