"""Detection delay of the monitor and of alibi-detect's online MMD, on streams that gain OOD rows on many topics."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import numpy as np

from benchmarks.drift.pool import TextPool, load_shared_pools

_PEER_RUN_LENGTH = 300
_PEER_WINDOW_SIZE = 20
_STREAMS_PER_POOL = 20
_CHANGE_INDEX = 30
_OOD_FRACTIONS = (1.0, 0.3)


@dataclass(frozen=True)
class _OnlineDetector:
    """A change detector fitted on `pool`. `update` takes a row index, and returns whether the detector alarms."""

    pool: TextPool
    reset: Callable[[], object]
    update: Callable[[int], bool]


def measure_delays(dataset_directory: Path, min_run_length: float) -> dict[str, float]:
    """Return the delays of `update_distances`, at the lowest `run_length` whose measured value is `min_run_length`."""

    def create_detector(pool: TextPool, run_length: float) -> _OnlineDetector:
        monitor = pool.gate.monitor(run_length)
        return _OnlineDetector(
            pool, monitor.reset, lambda index: monitor.update_distances([pool.distances[index]]).alarm
        )

    for step in count():
        nominal_run_length = 0.35 * min_run_length * 1.1**step
        detectors = [create_detector(pool, nominal_run_length) for pool in load_shared_pools(dataset_directory)]
        if (run_length := _measure_time_to_alarm(detectors, 0)) >= min_run_length:
            break
    return {"run length": run_length} | _measure_each_delay(detectors)


def measure_alibi_detect_delays(dataset_directory: Path) -> dict[str, float]:
    import torch
    from alibi_detect.cd import MMDDriftOnline

    def create_detector(pool: TextPool) -> _OnlineDetector:
        options = {"backend": "pytorch", "n_bootstraps": 3000, "verbose": False}
        peer = MMDDriftOnline(pool.embeddings[pool.train_indices], _PEER_RUN_LENGTH, _PEER_WINDOW_SIZE, **options)
        return _OnlineDetector(
            pool, peer.reset_state, lambda index: peer.predict(pool.embeddings[index])["data"]["is_drift"]
        )

    torch.manual_seed(0)
    detectors = [create_detector(pool) for pool in load_shared_pools(dataset_directory)]
    return {"run length": _measure_time_to_alarm(detectors, 0)} | _measure_each_delay(detectors)


def _measure_each_delay(detectors: list[_OnlineDetector]) -> dict[str, float]:
    return {f"{fraction:.0%} foreign": _measure_time_to_alarm(detectors, fraction) for fraction in _OOD_FRACTIONS}


def _measure_time_to_alarm(detectors: list[_OnlineDetector], ood_fraction: float) -> float:
    """Return the mean number of inputs from the change to the alarm, or from the start if `ood_fraction` is 0."""
    alarm_times = []
    for detector in detectors * _STREAMS_PER_POOL:
        detector.reset()
        for input_count in count(1):
            if detector.update(detector.pool.sample_index(ood_fraction if input_count > _CHANGE_INDEX else 0)):
                alarm_times.append(input_count)
                break
    if ood_fraction:
        alarm_times = [time - _CHANGE_INDEX for time in alarm_times if time > _CHANGE_INDEX]
    return round(float(np.mean(alarm_times)), 1)
